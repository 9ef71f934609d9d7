"""Estimators side by side, and what simulation says about them."""
