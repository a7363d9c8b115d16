"""Training a generator of span extractors."""
