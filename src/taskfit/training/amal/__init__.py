"""Training on episodes of labelled sets: AMAL as published, and the shipped classifiers."""
