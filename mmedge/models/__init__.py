"""The networks: backbones, necks, heads, and the detectors and recognizers built from them."""
