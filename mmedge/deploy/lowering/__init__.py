"""Lowers trained modules to equivalent, faster forms for export."""
