"""Results out: the terminal and tables."""
