"""Training a generator, from a recipe."""
