"""Label types and label files."""
