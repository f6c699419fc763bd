"""Inference: from frames to scores."""
