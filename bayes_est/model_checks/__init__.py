"""How well a model describes its data: predictive checks, R² and prior sensitivity."""
