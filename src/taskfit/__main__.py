"""`python -m taskfit`."""

from taskfit.cli.app import main

main()
