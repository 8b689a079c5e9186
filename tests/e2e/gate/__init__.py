"""Which changes are held."""
