"""Labels from a backbone that reads the question, and fills in a blank for each answer."""
