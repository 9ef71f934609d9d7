"""From a table too large to hold to a design with the same likelihood."""
