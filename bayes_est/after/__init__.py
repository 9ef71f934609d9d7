"""What can be asked of a finished fit: predictions, effects, cross-validation and checks."""
