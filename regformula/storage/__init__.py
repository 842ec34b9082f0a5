"""The format of a saved model, which docs/saved-models.md describes."""
