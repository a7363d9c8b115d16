"""What every kind of task shares."""
