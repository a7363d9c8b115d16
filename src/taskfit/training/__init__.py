"""Training a generator from a recipe: one shared loop, and a folder for each method."""
