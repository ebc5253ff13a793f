"""From a roster to handouts (`prepare`), and from submissions to marks (`grade`)."""
