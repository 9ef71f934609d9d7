"""The diagnostic report: one HTML page of sections."""
