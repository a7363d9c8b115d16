"""Rules on strings. No files and no torch."""
