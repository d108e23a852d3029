"""Run the command line as ``python -m markov_exact``."""

import sys

from markov_exact.cli import main

if __name__ == "__main__":
    sys.exit(main())
