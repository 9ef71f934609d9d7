"""Models, priors and estimators compared: cross-validation, evidence and sensitivity."""
