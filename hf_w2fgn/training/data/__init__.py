"""From documents to windows, and from windows or rows to batches."""
