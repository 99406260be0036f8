"""A model at work: behind an HTTP server, inside Label Studio, and in a spaCy pipeline."""
