"""Every figure. `kinds.py` lists those of `Fit.plot`."""
