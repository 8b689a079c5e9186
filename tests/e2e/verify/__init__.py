"""berm verify."""
