"""Delivery of results and events to files and brokers."""
