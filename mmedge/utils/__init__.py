"""Generic helpers that depend on no other part of mmedge."""
