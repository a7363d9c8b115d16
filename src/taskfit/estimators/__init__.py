"""The public estimators, each a thin wrapper around a task."""
