"""The rows of a table, from a page's structure and a tagger's scores. Nothing here needs torch."""
