"""Adapters as immutable data. Nothing here knows of tasks or of model families."""
