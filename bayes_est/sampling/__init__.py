"""From a problem to posterior draws."""
