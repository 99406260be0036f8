"""The corpora of a run, and what their labels lack."""
