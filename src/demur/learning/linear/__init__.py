"""Fit the default recipe. Its problems are small and smooth, so it needs no epochs or seeds."""
