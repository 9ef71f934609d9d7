"""The risk of each estimator."""
