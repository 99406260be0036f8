"""Training a small student from a trained teacher."""
