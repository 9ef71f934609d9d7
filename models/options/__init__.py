"""The response options. Each file declares one, as ``OPTION``."""
