"""One module per file format, each with a `read` and a `write`."""
