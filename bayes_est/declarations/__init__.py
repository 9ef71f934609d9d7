"""The vocabulary that families, terms, priors and response options are declared in."""
