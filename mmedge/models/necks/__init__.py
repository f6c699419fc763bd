"""Necks, which fuse feature maps across scales or across time."""
