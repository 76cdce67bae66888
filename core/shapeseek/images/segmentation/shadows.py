"""Take a drop shadow or a glow away from a graphic.

The sharp edges part the shapes from the background. What shades the background is a shadow only if a blurred
and shifted copy of the shapes explains it, which a gradient or a translucent part does not.
"""

from dataclasses import replace
from functools import reduce
from typing import cast

import cv2
import numpy as np

from shapeseek.images.picture import Picture, in_colour, sides, square
from shapeseek.shapes.arrays import Bytes, Flags, Integers, Vectors

# These are grey levels: the background's own noise, the minimum step at an edge, and its Laplacian.
NOISE = 3
MIN_EDGE_STEP = 40
SHARP = 14
# JPEG ripples beside an edge, and smears it over this many pixels.
JPEG_SHARP = 20
JPEG_SMEAR = 4
# This is the minimum cosine between two tints of one hue.
SAME_HUE = 0.995
# Shading over less than this share of the shapes' area cannot move their outline.
MIN_SHADED_SHARE = 0.02
# The shadow is fitted at this side, with these blurs in pixels, and shifts up to this share of the side.
FIT_SIDE = 128
BLURS = (0.4, 1, 1.7, 2.7, 4, 6, 9, 13)
SOFT_BLUR = 1.5
MAX_SHIFT = 0.15
# The fit must explain this share of the shading, with a shadow that is about opaque at most.
MIN_EXPLAINED = 0.92
MAX_OPACITY = 1.15


def without_shadow(picture: Picture) -> Picture:
    """Return the picture with all but its shapes transparent if they cast a shadow, and else as it is."""
    if picture.is_exact:
        return picture
    alpha = picture.alpha if picture.alpha is not None and picture.alpha.min() < 128 else None
    if (shade := _shade(picture.pixels, alpha)) is None:
        return picture
    if alpha is None:
        layers = picture.pixels
        edges = _sharp_edges(layers, picture.is_jpeg)
        bare = shade <= 2 * NOISE
    else:
        weights = alpha if picture.pixels.ndim == 2 else in_colour(alpha)
        layers = np.dstack([cv2.multiply(picture.pixels, weights, scale=1 / 255), alpha])
        bare = cv2.dilate(alpha, square(3)) < int(alpha.max()) - NOISE
        edges = _sharp_edges(layers, is_jpeg=False) * ~bare

    count, regions = cast(tuple[int, Integers], cv2.connectedComponents(1 - edges, connectivity=4))
    is_background = np.zeros(count, np.bool_)
    is_background[regions[bare]] = True
    is_background[0] = False
    background = is_background[regions].view(np.uint8)
    # Some of a shadow must fall outside the shapes. Within a dark border, dark shapes look like background.
    is_outside = is_background & (np.bincount(np.concatenate(sides(regions)), minlength=count) > 0)
    shaded = np.count_nonzero(is_outside[regions] & (shade > 2 * NOISE))
    if not 0 < MIN_SHADED_SHARE * np.count_nonzero(background == 0) < shaded:
        return picture

    candidates = [background]
    if alpha is None and (holes := _shaded_holes(layers, shade, regions, is_background)).any():
        candidates.insert(0, (is_background | holes)[regions].view(np.uint8))
    for background in candidates:
        coverage = _coverage(layers, background, edges, JPEG_SMEAR if picture.is_jpeg else 1)
        blur = _fitted_blur(shade, background, coverage)
        if blur and (blur >= SOFT_BLUR or _has_own_colour(picture.pixels, shade * background, coverage)):
            return replace(picture, alpha=coverage)
    return picture


def _shade(pixels: Bytes, alpha: Bytes | None) -> Bytes | None:
    """Return each pixel's distance from a plain background, or None if a quick test rules out a shadow."""
    if min(pixels.shape[:2]) < 32:
        return None
    if alpha is None:
        frame = np.concatenate([side[::8] for side in sides(pixels)]).reshape(-1, pixels[0, 0].size)
        usual = np.sort(frame, axis=0)[len(frame) // 2]
        if np.count_nonzero(np.abs(frame - usual.astype(np.int16)) > NOISE) > frame.size / 4:
            return None
        shade = _strongest(cv2.absdiff(pixels, np.resize(usual, 4).astype(np.float64)))
    else:
        shade = alpha
    # The shading of an edge is a line, and a shadow has breadth.
    faintest, densest = np.array([NOISE + 1.0]), np.array([3.0 * MIN_EDGE_STEP if alpha is None else 230.0])
    faint = cv2.inRange(shade, faintest, densest)
    minimum = MIN_SHADED_SHARE * cv2.countNonZero(shade) / 2
    return (
        shade if cv2.countNonZero(faint) > minimum < cv2.countNonZero(cv2.erode(faint, square(3))) else None
    )


def _strongest(layers: cv2.typing.MatLike) -> Bytes:
    return cast(Bytes, reduce(cv2.max, cv2.split(layers)))


def _sharp_edges(layers: Bytes, is_jpeg: bool) -> Bytes:
    curvature = _strongest(cv2.convertScaleAbs(cv2.Laplacian(layers, cv2.CV_16S)))
    sharp = curvature > (JPEG_SHARP if is_jpeg else SHARP)
    if is_jpeg and layers.ndim == 3:
        # JPEG keeps colour at half the resolution, where an edge is steep but not sharp.
        hues = cv2.absdiff(layers, layers[..., [1, 2, 0]])
        sharp |= _strongest(cv2.morphologyEx(hues, cv2.MORPH_GRADIENT, square(3))) > MIN_EDGE_STEP
    # The Laplacian is 0 in the very middle of an edge.
    return cast(Bytes, cv2.morphologyEx(sharp.view(np.uint8), cv2.MORPH_CLOSE, square(3)))


def _shaded_holes(pixels: Bytes, shade: Bytes, regions: Integers, is_background: Flags) -> Flags:
    """Return which regions may be holes that lie wholly in the shadow: they vary, and have its hue."""
    numbers, shades = regions[::2, ::2].ravel(), shade[::2, ::2].ravel().astype(np.float64)
    colours = pixels[::2, ::2].reshape(len(numbers), -1)
    tints = colours - colours[shades.argmin()].astype(np.float64)
    areas, sums, squares, *channels = (
        np.bincount(numbers, weights, len(is_background)) for weights in (None, shades, shades**2, *tints.T)
    )
    varies = squares * areas - sums**2 > (2 * NOISE * areas) ** 2
    hues = np.column_stack(channels)
    hue = hues[is_background].sum(axis=0)
    holes = varies & (hues @ hue > SAME_HUE * np.linalg.norm(hues, axis=1) * np.linalg.norm(hue))
    holes[0] = False
    return np.asarray(holes & ~is_background)


def _coverage(layers: Bytes, background: Bytes, edges: Bytes, edge_width: int) -> Bytes:
    """Return how much of each pixel the shapes cover, by how it differs from the nearest background."""
    distance, nearest = cv2.distanceTransformWithLabels(
        1 - background, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    behind = layers.reshape(-1, *layers.shape[2:]).compress(background.ravel() > 0, axis=0)
    contrast = _strongest(cv2.absdiff(layers, behind.take(cast(Integers, nearest) - 1, axis=0)))
    nearby = cv2.dilate(contrast, square(2 * edge_width + 1))
    full = np.maximum(np.where(distance < edge_width + 3, nearby, 0), MIN_EDGE_STEP)
    coverage = cast(Bytes, cv2.divide(contrast, full, scale=255))
    coverage[(background | edges) == 0] = 255
    if layers.shape[2:] in ((2,), (4,)):
        coverage[(distance >= 3) & (layers[..., -1] == 255)] = 255
    return coverage


def _fitted_blur(shade: Bytes, background: Bytes, coverage: Bytes) -> float | None:
    """Return the blur of the shadow that explains the background's shading by least squares, if one does."""
    left, top, width, height = cv2.boundingRect((shade > NOISE).view(np.uint8))
    zoom = min(FIT_SIDE / max(width, height), 1)
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    max_shift = round(MAX_SHIFT * max(size)) + 1

    def small(plane: Bytes) -> Vectors:
        window = plane[top : top + height, left : left + width].astype(np.float32)
        return cast(Vectors, cv2.resize(window, size, interpolation=cv2.INTER_AREA))

    seen = (small(background) > 0.999).astype(np.float32)
    shading, shapes = small(shade) * seen / 255, np.pad(small(coverage) / 255, max_shift)
    total = float(np.square(shading).sum())
    fits = []
    for blur in BLURS:
        shadow = cv2.GaussianBlur(shapes, (0, 0), blur, borderType=cv2.BORDER_CONSTANT)
        overlaps = cv2.matchTemplate(shadow, shading, cv2.TM_CCORR)
        opacities = overlaps / np.maximum(cv2.matchTemplate(np.square(shadow), seen, cv2.TM_CCORR), 0.1)
        explained = overlaps * opacities
        fits.append((explained.max(), opacities.flat[explained.argmax()], blur))
    best, opacity, blur = max(fits)
    return blur if best > MIN_EXPLAINED * total > 0 and opacity <= MAX_OPACITY else None


def _has_own_colour(pixels: Bytes, shading: Bytes, coverage: Bytes) -> bool:
    """A sharp copy in the shapes' own colour is part of a two-colour icon, and no shadow."""
    shadow = cv2.mean(pixels, (shading > shading.max() // 2).view(np.uint8))
    shapes = cv2.mean(pixels, (coverage == 255).view(np.uint8))
    return bool(np.abs(np.subtract(shadow, shapes)).max() > MIN_EDGE_STEP)
