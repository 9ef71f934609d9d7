"""The maximum-likelihood estimate of a formula model."""
