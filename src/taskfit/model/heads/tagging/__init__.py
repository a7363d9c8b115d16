"""The default extractor: an encoder reads a text once, and each field points at its spans."""
