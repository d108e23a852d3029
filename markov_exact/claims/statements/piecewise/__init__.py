"""Piecewise rational functions of one variable, cut at exact roots."""
