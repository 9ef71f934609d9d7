"""A model and its data, in the forms that samplers and optimisers need."""
