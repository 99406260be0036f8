"""Finding identifiers in texts, and replacing them."""
