"""Shapes that are given by coordinates: rings, places on the Earth, and the loose curves of a CAD drawing."""
