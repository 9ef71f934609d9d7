"""A fit as people read it: in a terminal, in a notebook, and as pieces of the report."""
