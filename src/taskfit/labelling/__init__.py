"""A file, what is asked of its rows and what people answer. It needs no model and no server."""
