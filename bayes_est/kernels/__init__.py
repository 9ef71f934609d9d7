"""Machine code generated from declarations, and kept on disk."""
