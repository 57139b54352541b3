"""From logs to a model, and from a model to predictions and scores."""
