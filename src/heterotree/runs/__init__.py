"""Output folders, checkpoints, logs and progress."""
