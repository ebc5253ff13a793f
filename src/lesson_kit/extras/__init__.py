"""Beyond the kit: the logs of other programs, grading, and the flood lab."""
