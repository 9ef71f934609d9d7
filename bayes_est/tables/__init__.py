"""From a file or a frame to the columns that a model uses."""
