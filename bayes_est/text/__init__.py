"""Numbers, names and tables as text that is safe to show."""
