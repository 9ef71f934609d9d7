"""A formula model as a problem."""
