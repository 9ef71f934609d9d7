"""One interface to a model with its data, whether it began as a formula or a ``pm.Model``."""
