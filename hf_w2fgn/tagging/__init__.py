"""Running a trained model: loading it, int8, several processes, and output that survives a kill."""
