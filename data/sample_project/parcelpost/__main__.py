import sys

from parcelpost.cli import main

sys.exit(main(sys.argv[1:]))
