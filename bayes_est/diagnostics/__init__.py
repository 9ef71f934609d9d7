"""Whether a fit can be trusted, and what to do if it cannot."""
