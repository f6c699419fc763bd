"""Event detection: from per-frame results to events."""
