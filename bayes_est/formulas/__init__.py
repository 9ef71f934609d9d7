"""From formulas and a table to a design: the arrays of the response and of each term."""
