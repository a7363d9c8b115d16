"""Tasks in forms that run elsewhere."""
