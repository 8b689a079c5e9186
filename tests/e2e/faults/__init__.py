"""Kills, full disks, shortages and races."""
