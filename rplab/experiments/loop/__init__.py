"""Running a detector: train, detect, discover, update and roll back."""
