"""What users do with tasks and files. The command line and the server both call these."""
