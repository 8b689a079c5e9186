"""A run as a transaction: layers, landing and sessions."""
