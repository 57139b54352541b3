import sys

from beliefdrive.cli import main

sys.exit(main())
