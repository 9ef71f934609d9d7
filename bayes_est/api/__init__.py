"""The calls that fit or load a model, and the `Fit` that they return."""
