"""The web dashboard and its metrics endpoint."""
