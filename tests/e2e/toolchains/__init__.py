"""Real tools give the same results under berm as without."""
