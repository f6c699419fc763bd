"""Models that classify frames or given boxes."""
