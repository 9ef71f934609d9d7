"""A run that samples until its checks pass, and the record of the fit."""
