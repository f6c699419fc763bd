"""Feature extractors, which map images or clips to feature maps."""
