"""A toy model, trained on the spot on the small model-labelled corpus in this folder."""
