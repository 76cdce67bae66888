"""Draw a match: each of the two images with its boxes, and one laid over the other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from shapeseek.cli.output.report.subjects import Subject
from shapeseek.cli.output.report.svg import Frame, bounds, corners, padded
from shapeseek.client import Hit
from shapeseek.images.picture import Box, Picture, reduced
from shapeseek.images.segmentation.texture import is_textured
from shapeseek.shapes.arrays import Bytes, Floats, Points

# The most pixels along a side of a small panel, and of the large one that shows a whole page or photograph.
SMALL_SIDE, LARGE_SIDE = 400, 1_000
MAX_CURVES = 300
# Two photographs' shades, in standard deviations, are shown as equal while they differ by less than this.
SHADE_TOLERANCE = 0.35
FIRST_COLOUR, SECOND_COLOUR = (232, 89, 12), (47, 95, 224)


@dataclass(frozen=True)
class Pair:
    """A query, a stored image, and the hit that says how the first lies on the second."""

    first: Subject
    second: Subject
    hit: Hit
    compares_outlines: bool = False
    """Whether one outline of each was matched, and not the whole figures."""

    @cached_property
    def container(self) -> Subject | None:
        """The image inside which the other was found, if one was. The other's outlines fill its box."""
        if not (self.hit.query_box and self.hit.box) or self.hit.part:
            return None
        is_second = _overlap(self.first, self.hit.query_box) > _overlap(self.second, self.hit.box)
        return self.second if is_second else self.first

    def transform(self) -> Floats:
        """Return the (3, 3) map from the first image's pixels to the second's."""
        hit = self.hit
        if hit.homography:
            return np.reshape(hit.homography, (3, 3))
        angle, flip = math.radians(hit.rotation), -1 if hit.mirrored else 1
        cos, sin = hit.scale * math.cos(angle), hit.scale * math.sin(angle)
        return np.array(
            [[flip * cos, sin, hit.translation_x], [-flip * sin, cos, hit.translation_y], [0, 0, 1]]
        )


def _curves(subject: Subject, numbers: Sequence[int] | None = None) -> list[Points]:
    outlines = subject.outlines
    numbers = numbers or [number for number, one in outlines.items() if not one.filled] or list(outlines)
    return [np.array(outlines[number].points) for number in numbers if number in outlines][:MAX_CURVES]


def _overlap(subject: Subject, box: Sequence[float]) -> float:
    """Return the intersection over union of a box and the one round an image's outlines."""
    if not (curves := _curves(subject)):
        return 0
    own = bounds(curves)
    ends = np.minimum(corners(own)[2], corners(box)[2])
    shared = float(np.prod(np.maximum(ends - np.maximum(own[:2], box[:2]), 0)))
    return shared / (own[2] * own[3] + box[2] * box[3] - shared or 1)


def _mapped(transform: Floats, points: Points) -> Points:
    return np.asarray(cv2.perspectiveTransform(points[None], transform)[0], np.float64)


def _whole(picture: Picture) -> Box:
    return 0, 0, picture.width, picture.height


class Panels:
    """Draws matches. A picture is embedded once in `definitions`, however many panels show it."""

    def __init__(self) -> None:
        self.definitions: list[str] = []
        self._defined: dict[tuple[Subject, int], tuple[Frame, str] | None] = {}

    def _shown(self, subject: Subject, side: int) -> tuple[Frame, str] | None:
        if (subject, side) not in self._defined:
            if picture := subject.picture():
                frame = Frame(_whole(picture))
                element = frame.image("picture", picture.pixels, _whole(picture), side)
            elif curves := _curves(subject):
                frame = Frame(padded(bounds(curves), 0.06))
                element = frame.curves("solid", curves)
            else:
                return None
            self._defined[subject, side] = frame, f'<use href="#p{len(self.definitions)}"/>'
            self.definitions.append(f'<g id="p{len(self.definitions)}">{element}</g>')
        return self._defined[subject, side]

    def alone(
        self, subject: Subject, boxes: Sequence[tuple[str, Sequence[float]]] = (), large: bool = False
    ) -> str:
        """Return a drawing of an image with some boxes, each of a class, or "" if it cannot be had."""
        if not (shown := self._shown(subject, LARGE_SIDE if large else SMALL_SIDE)):
            return ""
        frame, element = shown
        if subject.query.region:
            boxes = [("found", subject.query.region), *boxes]
        return frame.drawing(element, *(frame.box(kind, box) for kind, box in boxes))

    def of(self, pair: Pair) -> tuple[str, str, str]:
        """Draw the first image, the second, and both together. A drawing that cannot be made is empty."""
        hit, first, second = pair.hit, pair.first, pair.second
        ours: list[tuple[str, Sequence[float]]] = []
        theirs: list[tuple[str, Sequence[float]]] = []
        if pair.container is first:
            ours += [("found", one.query_box) for one in hit.instances]
        elif pair.container is second:
            theirs += [("found", one.box) for one in hit.instances]
        elif hit.box:
            theirs.append(("found", hit.box))
        elif (chosen := _chosen_outlines(pair)[1]) and len(second.outlines) > len(chosen):
            theirs += [("found", bounds([curve])) for curve in _curves(second, chosen[:1])]
        if hit.difference_box:
            theirs.append(("differs", hit.difference_box))
        return (
            self.alone(first, ours, pair.container is first),
            self.alone(second, theirs, pair.container is second),
            _overlay(pair),
        )


def _chosen_outlines(pair: Pair) -> tuple[list[int] | None, list[int] | None]:
    """Return the numbers of the outlines that were matched on each side. None means the whole figure."""
    hit = pair.hit
    if pair.compares_outlines:
        return [hit.query_outline], [hit.outline]
    if hit.part:
        return None, [number for number, one in pair.second.outlines.items() if one.part == hit.part]
    if hit.label is not None and len({one.label for one in pair.first.outlines.values()}) == 1:
        return None, [number for number, one in pair.second.outlines.items() if one.label == hit.label]
    return None, None


def _overlay(pair: Pair) -> str:
    if pair.container:
        return _inside(pair)
    hit, first, second = pair.hit, pair.first, pair.second
    if not hit.area and hit.covered is None:  # Only the edge orientations were compared, with no alignment.
        return ""
    ours, theirs = map(_curves, (first, second), _chosen_outlines(pair))
    photos = None if hit.area and ours and theirs else (first.picture(), second.picture())
    if photos and photos[0] and photos[1] and (not (ours and theirs) or is_textured(photos[0])):
        frame = Frame(_whole(photos[1]))
        elements = [
            frame.image(
                "picture", _blend(photos[0], photos[1], pair.transform()), _whole(photos[1]), SMALL_SIDE
            )
        ]
    elif ours and theirs:
        ours = [_mapped(pair.transform(), curve) for curve in ours]
        frame = Frame(padded(bounds([*ours, *theirs]), 0.06))
        elements = [frame.curves("second", theirs), frame.curves("first", ours)]
    else:
        return ""
    return frame.drawing(*elements, frame.box("differs", hit.difference_box) if hit.difference_box else "")


def _inside(pair: Pair) -> str:
    """Draw a shape's outlines on a close-up of the place where it was found."""
    hit, transform = pair.hit, pair.transform()
    assert pair.container and hit.query_box and hit.box
    if pair.container is pair.second:
        kind, mark, own_box, box = "first", pair.first, hit.query_box, hit.box
    else:
        kind, mark, own_box, box = "second", pair.second, hit.box, hit.query_box
        transform = np.linalg.pinv(transform).astype(float)
    start, _, end, _ = corners(padded(own_box, 0.05))
    curves = [_mapped(transform, one) for one in _curves(mark) if ((start <= one) & (one <= end)).all()]
    frame, background = Frame(padded(box, 0.15)), ""
    if near := pair.container.close_up((box[0], box[1], box[2], box[3])):
        covered = (*near.origin, near.picture.width, near.picture.height)
        background = frame.image("faded", near.picture.pixels, covered, SMALL_SIDE)
    elif not pair.container.picture():
        background = frame.curves("solid faded", _curves(pair.container))
    return frame.drawing(background, frame.curves(f"{kind} traced", curves)) if curves or background else ""


def _blend(first: Picture, second: Picture, transform: Floats) -> Bytes:
    """Return the second photograph in grey, as (rows, columns, 3) RGB, tinted where the first differs.

    A place takes the colour of the picture that is darker there, and is pale if the first does not reach it.
    """
    ours, theirs = (
        cv2.cvtColor(reduced(one.pixels, SMALL_SIDE), cv2.COLOR_RGB2GRAY).astype(np.float32)
        for one in (first, second)
    )
    # OpenCV puts (0, 0) at the centre of the first pixel.
    into, out_of = (
        np.array([[x, 0, x / 2], [0, y, y / 2], [0, 0, 1]])
        for x, y in (first.zoom(ours), second.zoom(theirs))
    )
    warp, size = np.linalg.inv(out_of) @ transform @ into, theirs.shape[::-1]
    shared = cv2.warpPerspective(np.ones_like(ours), warp, size) > 0.99
    ours = np.asarray(cv2.warpPerspective(ours, warp, size, borderMode=cv2.BORDER_REPLICATE), np.float32)
    shown = np.repeat(np.where(shared, 70 + 0.7 * theirs, 215 + 0.15 * theirs)[..., None], 3, axis=2)
    if shared.any():
        a, b = (
            cv2.GaussianBlur((one - one[shared].mean()) / (one[shared].std() + 1), (0, 0), 1.5)
            for one in (ours, theirs)
        )
        difference = ((b - a if (a * b)[shared].sum() >= 0 else b + a) * shared)[..., None]
        strength = np.clip(abs(difference) - SHADE_TOLERANCE, 0, 0.85)
        shown += strength * (np.where(difference > 0, FIRST_COLOUR, SECOND_COLOUR) - shown)
    return np.asarray(shown, np.uint8)
