"""Models that output boxes."""
