"""Large prediction runs: several processes, and output that survives a kill."""
