"""One system against another: what changed, and whether that is too much."""
