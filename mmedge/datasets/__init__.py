"""MMEngine datasets and samplers."""
