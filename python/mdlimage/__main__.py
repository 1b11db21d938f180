import sys

from mdlimage.cli import main

sys.exit(main())
