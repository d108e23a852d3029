"""Numbers: reading them, the four kinds, and the arithmetics that compute with them."""
