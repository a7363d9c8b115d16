"""Classifiers that answer a question about each text."""
