"""The checks that every family and every term, shipped or a user's own, should pass."""
