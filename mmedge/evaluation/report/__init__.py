"""The report of `mmedge eval`."""
