"""Streams are defined beside tables."""

from taskfit.tables.table import Numbered, Stream

__all__ = ["Numbered", "Stream"]
