"""The HTTP API and the page, over one shared backbone. It needs the extra `serve`."""
