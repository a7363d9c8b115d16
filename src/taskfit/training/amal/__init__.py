"""AMAL: training a generator on episodes."""
