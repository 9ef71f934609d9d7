"""The shipped priors that have parameters of their own. Each file declares one, as ``PRIOR``."""
