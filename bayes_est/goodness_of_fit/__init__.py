"""How well a model describes its data: predictive checks, R², and shares of variance."""
