"""The page's side of a sheet: its routes, and keeping its tasks and predictions up to date."""
