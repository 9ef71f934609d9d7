"""What a fit implies: predictions, effects, and functions of the parameters."""
