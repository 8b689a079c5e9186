"""What the command sees and can do."""
