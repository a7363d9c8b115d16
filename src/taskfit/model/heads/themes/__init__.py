"""Several labels a text on the small model, each asked as a question of its own."""
