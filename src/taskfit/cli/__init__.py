"""The command line. Commands import torch only after their input has been checked."""
