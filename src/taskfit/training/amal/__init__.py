"""Training on episodes of labelled sets: AMAL as published, and `minilm` and `mpnet`."""
