"""Programs that git and editors start."""
