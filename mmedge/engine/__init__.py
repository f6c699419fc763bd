"""The runner, optimizer wrapper and hooks that extend MMEngine's training and testing."""
