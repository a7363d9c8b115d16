"""What answers outputs: a pass of a backbone, and the weights that read its states."""
