"""The text of PDF, Word, email, HTML and text files, alone or in a folder or a zip."""
