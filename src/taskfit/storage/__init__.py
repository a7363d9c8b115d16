"""Reading files' bytes and text, and writing so that a fault never spoils what was there."""
