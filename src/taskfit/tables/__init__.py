"""Users' tables, in and out. No torch."""
