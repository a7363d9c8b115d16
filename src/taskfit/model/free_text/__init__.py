"""Extraction by a text-to-text model, which writes each field's value."""
