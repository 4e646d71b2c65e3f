"""Writes a wanted value into the expression that gives the present one, changing as little as it can."""
