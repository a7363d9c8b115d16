"""Tasks that find the values of fields in each text."""
