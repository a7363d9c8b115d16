"""Users' tables in and out, and the labelled sets that generators train on. No torch here."""
