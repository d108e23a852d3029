"""Plotting functions, and the figures made from them."""
