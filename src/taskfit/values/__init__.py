"""The values of fields: finding them in a text, and parsing them."""
