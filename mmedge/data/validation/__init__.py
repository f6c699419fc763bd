"""Dataset checks."""
