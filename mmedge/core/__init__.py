"""NumPy logic that training and inference share."""
