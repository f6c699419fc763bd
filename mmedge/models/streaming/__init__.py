"""State handling for streaming models."""
