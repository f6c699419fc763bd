"""Heads, which predict boxes and actions from feature maps and compute the losses."""
