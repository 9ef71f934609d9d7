"""The diagnostic report, and each of its figures alone."""
