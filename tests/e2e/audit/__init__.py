"""Logs, baselines and reports."""
