"""The command's streams, terminal and signals."""
