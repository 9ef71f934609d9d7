"""The modes of a formula model's posterior, and the MAP estimate."""
