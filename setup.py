"""The entry point that MMAction2 projects have. pyproject.toml holds the metadata and reads `requirements/`."""

from setuptools import setup

setup()
