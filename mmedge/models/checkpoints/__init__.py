"""Loading and converting weight files."""
