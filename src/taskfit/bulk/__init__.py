"""Predicting for a file of any size: in parts, resumably, here or on a cluster."""
