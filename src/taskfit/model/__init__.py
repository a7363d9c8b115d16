"""A task: its outputs, the heads that answer them, and the one way to fit it."""
