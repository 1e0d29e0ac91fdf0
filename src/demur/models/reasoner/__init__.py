"""A language model that reads a model's evidence and gives a second opinion."""
