"""The estimators that users fit, and the format that they are saved in."""
