"""Outlines and pixels to descriptors, and the distances between them. No I/O."""
