"""Limits on memory, disk, time, processes and CPU."""
