"""Sandboxes inside berm, and berm inside itself."""
