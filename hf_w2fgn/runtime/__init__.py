"""Opening a trained model, to tag with it."""
