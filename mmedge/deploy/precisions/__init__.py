"""Converts graphs to lower precisions and measures the accuracy loss."""
