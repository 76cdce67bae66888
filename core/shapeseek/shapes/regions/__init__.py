"""Regions of pictures and of figures, and the affine-invariant local features that match them."""
