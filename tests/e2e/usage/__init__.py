"""Flags and policy files, and a new user's path through berm."""
