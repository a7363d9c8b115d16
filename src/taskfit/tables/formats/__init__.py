"""The file formats. Each has a `read`, which returns a `Stream`, and a `write`."""
