"""Bytes to pixels to outlines."""
