"""The sizes and units that signatures and distances share."""

import math

SAMPLES = 128
"""A signature has this many angles."""

ALIGNMENTS = 2 * SAMPLES
"""The alignments are every shift of the query, then every shift of its mirror image."""

STEPS = 256
"""A full turn is this many steps of a signature's byte."""

STEP_RADIANS = math.tau / STEPS

TURN = 1 << 16
"""A full turn is this many units of a stored angle or a rotation. They are integers, so ties are exact."""

ORIENTATIONS = 36
"""An EOAC has this many bins, of five degrees each."""

OUTLINE_EOAC_SIZE = 32

PICTURE_EOAC_SHAPE = (4, ORIENTATIONS, 2)
"""The axes are the quarter of the picture, the orientation, and near or far distances."""

PICTURE_EOAC_SIZE = math.prod(PICTURE_EOAC_SHAPE)

EOAC_SCALE = 510
"""A picture's EOAC holds the square roots of its normalised counts, times this, as bytes."""

SUBSAMPLE_STRIDE = 4
"""The subsampled test reads a signature's samples this far apart."""

RINGS, HARMONICS = 6, 8
FEATURE_SIZE = RINGS * HARMONICS
"""A local feature has this many circular harmonics, in each of this many rings."""

SCREEN_SAMPLES = 64
"""A segment keeps this many edge points of each figure, by which a pose is screened."""
