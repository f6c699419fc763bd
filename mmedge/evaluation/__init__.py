"""Accuracy measurement. Only the `metrics` subpackage imports the training stack."""
