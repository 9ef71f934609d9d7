"""From draws, or from a likelihood, to estimates and their errors."""
