"""Paths, archives and encodings into text and records, before a dialect says what they mean."""
