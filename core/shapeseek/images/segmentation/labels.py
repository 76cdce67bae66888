"""Recognise and trace label masks, whose values number the objects, with 0 for the background."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_OUTLINES, refuse_above
from shapeseek.images.picture import sides
from shapeseek.images.segmentation.boundaries import Boundary, trace_mask
from shapeseek.shapes.arrays import Bytes, Integers

Labels = NDArray[np.integer]

# In a mask, at most this share of pixels differ from their left neighbour. In a photo most do.
MAX_CHANGING_SHARE = 0.35
# Values this low would show as black, so they can only be labels, however they lie.
INVISIBLE = 15
# So many patches, each of its own value, are no drawing's shades.
MANY_PATCHES = 8
# A label fills at least this share of its box. A shade of a soft edge or a gradient is a thin band.
PATCH_FILL = 0.3
# Tracing reads each label's box, which only scattered values make many times as large as the picture.
MAX_COVERINGS = 200


@dataclass(frozen=True)
class Patches:
    """The area and the bounding box of each value other than 0, as (n,) integer arrays."""

    values: Labels
    areas: Integers
    tops: Integers
    bottoms: Integers
    lefts: Integers
    rights: Integers

    @property
    def box_areas(self) -> Integers:
        """Return the area of each value's bounding box."""
        return (self.bottoms - self.tops) * (self.rights - self.lefts)


def labels_of(pixels: Image.Image | NDArray[Any], declared: bool) -> Labels | None:
    """Return the (rows, columns) values of an image or a deep array, if it is declared or plainly a mask."""
    mode = pixels.mode if isinstance(pixels, Image.Image) else "I"
    single_channel = mode in ("L", "P", "I")
    if not declared and not (single_channel and _has_flat_regions(pixels)):
        return None
    values = np.asarray(pixels) if single_channel else _colour_numbers(cast(Image.Image, pixels))
    if not np.can_cast(values.dtype, np.int64):
        if float(values.min()) > -(2**63) and float(values.max()) < 2**63 and _are_whole(values):
            values = values.astype(np.int32 if float(np.abs(values).max()) < 2**31 else np.int64)
        elif declared:
            message = "A label mask must hold whole numbers below 2^63, and this one does not."
            raise ShapeseekError(Reason.INVALID_ARGUMENT, message)
        else:
            return None
    return values if declared or _looks_labelled(values, mode) else None


def _are_whole(values: NDArray[Any]) -> bool:
    """Past the precision of its type every float is whole, which does not make it a label."""
    if values.dtype.kind != "f":
        return True
    exact_below = max(2**31, 2 ** (np.finfo(values.dtype).nmant + 1))
    return float(np.abs(values).max()) < exact_below and bool((values == np.rint(values)).all())


def _has_flat_regions(pixels: Image.Image | NDArray[Any]) -> bool:
    """Test a few rows, which spares bilevel pictures and photographs the full test."""
    if not isinstance(pixels, Image.Image):
        return not _is_busy(pixels[len(pixels) // 64 :])
    if pixels.getcolors(2):
        return False
    return not _is_busy(
        np.asarray(pixels.resize((pixels.width, min(pixels.height, 32)), Image.Resampling.NEAREST))
    )


def _colour_numbers(image: Image.Image) -> Labels:
    red, green, blue = np.moveaxis(np.asarray(image.convert("RGB")), 2, 0)
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    return np.asarray(red if is_grey else red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue)


def _is_busy(values: NDArray[Any]) -> bool:
    rows = values[:: max(len(values) // 32, 1)]
    return bool(np.count_nonzero(rows[:, 1:] != rows[:, :-1]) > MAX_CHANGING_SHARE * rows.size)


def _looks_labelled(values: Labels, mode: str) -> bool:
    frame = np.concatenate(sides(values))
    usual = np.sort(frame)[len(frame) // 2]
    has_other_background = usual != 0 and np.count_nonzero(frame == usual) > len(frame) / 2
    if mode == "P" and has_other_background:
        return False
    patches = _patches(values)
    count = len(patches.values)
    if count < 2:
        return False
    if mode != "P" and patches.values.min() > 0 and patches.values.max() <= INVISIBLE:
        return True
    if has_other_background:
        return False
    spans = (patches.bottoms - patches.tops == len(values)) | (
        patches.rights - patches.lefts == values.shape[1]
    )
    is_patch = (patches.areas >= np.maximum(PATCH_FILL * patches.box_areas, 4)) & ~spans
    numbered = (
        mode == "I"
        or count >= MANY_PATCHES
        or (mode == "L" and patches.values.max() <= INVISIBLE + 4 * count)
    )
    return bool(numbered and is_patch.mean() > 0.7)


def _patches(labels: Labels) -> Patches:
    """Measure each value from the runs along the rows, which are far fewer than the pixels."""
    begins = np.ones(labels.shape, np.bool_)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    lengths = np.diff(starts, append=labels.size)
    rows, columns = np.divmod(starts, labels.shape[1])
    run_values = labels[rows, columns]
    order = np.flatnonzero(run_values)
    order = order[np.argsort(run_values[order], kind="stable")]
    values, firsts = np.unique(run_values[order], return_index=True)
    rows, columns, lengths = rows[order], columns[order], lengths[order]
    return Patches(
        values,
        np.add.reduceat(lengths, firsts),
        rows[firsts],
        np.maximum.reduceat(rows, firsts) + 1,
        np.minimum.reduceat(columns, firsts),
        np.maximum.reduceat(columns + lengths, firsts),
    )


def label_boundaries(labels: Labels) -> list[Boundary]:
    """Trace each label of a (rows, columns) integer mask, however small it is and whatever it touches."""
    if labels.size > MAX_OUTLINES and _is_busy(labels):
        raise ShapeseekError(
            Reason.INVALID_ARGUMENT, "This is no label mask: most pixels differ from their neighbours."
        )
    patches = _patches(labels)
    if not len(patches.values):
        raise ShapeseekError(Reason.NO_SHAPE_FOUND, "No shape found: the label mask is blank, all 0.")
    refuse_above(len(patches.values), MAX_OUTLINES, "labels in a mask")
    if patches.box_areas.sum() > max(MAX_COVERINGS * labels.size, 1e8):
        raise ShapeseekError(
            Reason.INVALID_ARGUMENT, "This is no label mask: its values are scattered all over it."
        )
    boundaries: list[Boundary] = []
    boxes = np.column_stack([patches.tops, patches.bottoms, patches.lefts, patches.rights]).tolist()
    for label, (top, bottom, left, right) in zip(patches.values.tolist(), boxes, strict=True):
        boundaries += trace_mask(labels[top:bottom, left:right] == label, (left, top), label=label)
        refuse_above(len(boundaries), MAX_OUTLINES, "outlines in an image")
    return boundaries


def shown(labels: Labels, side: int) -> Bytes:
    """Colour the labels on black, as (rows, columns, 3) uint8 pixels with no side longer than `side`."""
    step = -(-max(labels.shape) // side)
    picked = labels[::step, ::step].astype(np.int64)[..., None]
    return np.asarray((picked * np.array([67, 151, 211]) % 192 + 64) * (picked != 0), np.uint8)
