"""Labels from a language model, and the choice of texts to annotate."""
