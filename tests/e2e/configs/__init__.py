"""Config files, and the secrets in them."""
