"""The threads of a run."""
