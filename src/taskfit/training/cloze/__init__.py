"""Training a cloze generator."""
