"""Linear algebra, optimisation and graph analysis that know nothing of models."""
