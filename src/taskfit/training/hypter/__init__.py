"""Training a hypernetwork on described sub-tasks: HYPTER as published, and `flan-t5-small`."""
