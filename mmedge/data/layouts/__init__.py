"""Directory layouts of datasets."""
