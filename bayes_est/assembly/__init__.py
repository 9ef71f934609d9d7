"""From a design and the declarations to a model: its parameters, priors and ``pm.Model``."""
