"""Tasks that give each text a label."""
