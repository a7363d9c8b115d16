"""Training a generator on texts that are labelled under several questions."""
