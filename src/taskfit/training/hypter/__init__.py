"""HYPTER: training a hypernetwork on described sub-tasks."""
