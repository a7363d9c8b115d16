"""Documents as a table: a row for each PDF, Word, email, HTML or text file."""
