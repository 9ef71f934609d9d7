"""NUTS on a compiled density, and ``pm.sample`` on a ``pm.Model``."""
