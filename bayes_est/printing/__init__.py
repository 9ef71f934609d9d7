"""A fit as it prints: in a terminal, in a notebook, and as CSV or JSON."""
