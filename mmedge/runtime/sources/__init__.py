"""Live video input."""
