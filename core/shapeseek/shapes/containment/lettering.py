"""Tell whether a figure that was found is only one letter of a word."""

import numpy as np

from shapeseek.shapes.arrays import Complexes, Floats

# In the figure's radii: how large its neighbours are, how far along the line they lie, and how far off it.
SIZES, ALONG, MAX_ACROSS = (0.7, 2.2), (1.0, 7.0), 0.9
# A word has this many more letters, and the nearest is within this many radii.
MIN_NEIGHBOURS, MAX_PITCH = 2, 2.8
# Foliage has such regions on every side, so a word has more than these bands above and below it have.
BANDS = (1.2, 3.0)


def is_in_word(homography: Floats, regions: Complexes) -> bool:
    """Say whether regions of a figure's own size stand in a row beside it.

    The (3, 3) homography leads from the figure's radii to the pixels that the (n, 3) frames are in.
    """
    linear, centre = homography[:2, :2], complex(*homography[:2, 2])
    radius = np.sqrt(abs(np.linalg.det(linear)))
    sizes = np.abs(regions[:, 1:]).sum(axis=1) / radius
    offsets = (regions[(SIZES[0] < sizes) & (sizes < SIZES[1]), 0] - centre) / radius
    # The row runs along the figure's own x axis, or else across the picture.
    return any(_is_row(offsets / way) for way in (complex(*linear[:, 0]) / np.hypot(*linear[:, 0]), 1))


def _is_row(places: Complexes) -> bool:
    along, across = np.abs(places.real), np.abs(places.imag)
    row = places[(ALONG[0] < along) & (along < ALONG[1]) & (across < MAX_ACROSS)].real
    others = int(np.count_nonzero((along < ALONG[1]) & (BANDS[0] < across) & (across < BANDS[1])))
    # The level lines of one letter in several planes count once.
    letters = len(np.unique(row.round()))
    return letters >= max(MIN_NEIGHBOURS, 2 * others) and bool(np.abs(row).min() <= MAX_PITCH)
