"""`python -m pipeline` runs the command line."""

import sys

from pipeline.cli.app import main

sys.exit(main())
