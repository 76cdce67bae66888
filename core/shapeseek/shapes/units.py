"""The sizes and units that signatures and distances share."""

import math

SAMPLES = 128
"""Angles in a signature."""

ALIGNMENTS = 2 * SAMPLES
"""Every shift of the query, then every shift of its mirror image."""

STEPS = 256
"""Steps of a signature's byte in a full turn."""

STEP_RADIANS = math.tau / STEPS

TURN = 1 << 16
"""Units of a stored angle or a rotation in a full turn. Whole numbers, so that ties are exact."""
