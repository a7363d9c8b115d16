"""Frozen pretrained models: finding and loading them, and running them with an adapter."""
