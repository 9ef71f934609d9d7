"""The search for every mode of a posterior or a likelihood, and what to do with several."""
