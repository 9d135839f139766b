"""`python -m ndviz`."""

import sys

from ndviz.cli import main

if __name__ == "__main__":
    sys.exit(main())
