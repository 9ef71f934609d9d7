"""Studies too long for the tests. Run ``python -m benchmarks`` to list them."""
