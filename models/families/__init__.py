"""The shipped families. Each file declares one, as ``FAMILY``."""
