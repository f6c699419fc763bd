"""Converts third-party person detectors to the graph interface that a bundle uses."""
