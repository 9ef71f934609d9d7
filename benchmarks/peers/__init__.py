"""One script for each peer. None of them imports bayes_est."""
