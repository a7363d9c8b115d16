"""The text of PDFs, scans, Word files, emails and other files, alone or in a folder or a zip."""
