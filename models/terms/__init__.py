"""The shipped terms. Each file declares one, as ``TERM``."""
