"""Package managers' caches."""
