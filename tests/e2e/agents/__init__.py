"""Profiles, and the real agents under them."""
