"""From a model string to a parameter vector to rate matrices, and the gradient back."""
