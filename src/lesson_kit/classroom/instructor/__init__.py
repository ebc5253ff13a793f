"""From a roster to handouts, and from submissions to marks."""
