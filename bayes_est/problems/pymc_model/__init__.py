"""A user's own ``pm.Model`` as a problem."""
