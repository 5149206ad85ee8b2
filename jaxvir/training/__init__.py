"""Gradient descent that can be stopped at any moment: the step, its input, and the loop round them."""
