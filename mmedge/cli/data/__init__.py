"""The `mmedge data` commands."""
