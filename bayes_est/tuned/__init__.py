"""The tuned path: well-scaled coordinates, and latent Gaussian effects integrated out."""
