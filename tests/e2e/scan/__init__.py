"""berm scan and berm admission."""
