"""Sizes beyond which input is refused. docs/files.md lists them for users."""

CELL_CHARACTERS = 5_000_000
CELLS = 50_000_000
JSON_DEPTH = 100
UNPACKED_BYTES = 500_000_000
CLASSES = 1_000
