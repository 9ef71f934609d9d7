"""Simulation studies: risk, calibration and prior predictive checks."""
