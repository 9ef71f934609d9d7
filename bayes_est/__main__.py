"""``python -m bayes_est``."""

import sys

from bayes_est.cli import main

if __name__ == "__main__":
    sys.exit(main())
