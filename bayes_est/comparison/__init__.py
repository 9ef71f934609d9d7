"""Fits compared by cross-validation, and estimators compared on one fit."""
