"""Datasets on disk, without torch."""
