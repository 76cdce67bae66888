"""Draw the pages of a PDF."""
