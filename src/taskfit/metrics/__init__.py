"""Scores for predictions. No files and no torch."""
