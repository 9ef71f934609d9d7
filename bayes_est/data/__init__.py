"""From a table and formulas to the arrays of a design."""
