"""Dividing a corpus into parts, and adding to an earlier split."""
