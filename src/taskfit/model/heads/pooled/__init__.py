"""Labels from the pooled vector of a text, as in AMAL."""
