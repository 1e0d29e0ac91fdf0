"""From measured signals to probabilities and moments."""
