"""Negation, doubt, family history and what is only supposed, from a table of cues."""
