"""The vocabulary that a model is declared in: families, links and priors."""
