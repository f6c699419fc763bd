"""Patches that make the released OpenMMLab packages work together on current Python, torch and NumPy."""
