"""Frame-mAP and video-mAP in NumPy."""
