"""Parsing and validation of the site file."""
