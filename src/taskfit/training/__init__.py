"""Episodic meta-training of a generator, from a recipe."""
