"""Check the images of one collection against those of another, as they change."""
