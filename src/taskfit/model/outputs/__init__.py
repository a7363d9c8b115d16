"""What a task can be asked for. Nothing here needs torch."""
