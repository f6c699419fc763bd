"""MMEngine metrics."""
