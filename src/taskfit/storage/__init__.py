"""Writing files so that a fault never spoils what was there."""
