"""Seeded marks, and pages and photographs to put them in."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from tests.drawing import blob, coverage, encoded, moved, scene, star
from tests.figures import at

MARK_SIDE = 200


def mark(seed):
    """A blob with a hole, and a star beside it. They reach about 1 from the origin."""
    body, hole = (one / np.abs(one).max() for one in (blob(500 + seed), blob(900 + seed)))
    room = np.linalg.norm(body, axis=1).min()
    spark = moved(star(3 + seed % 4), 25 * seed)
    return [at(body, 0.8, -0.2, 0.2), at(hole, 0.5 * room, -0.2, 0.2), at(spark, 0.25, 0.78, -0.78)]


def mark_picture(outlines):
    return encoded(coverage(*(one * MARK_SIDE / 2.4 + MARK_SIDE / 2 for one in outlines), side=MARK_SIDE))


def photograph(seed, size=(480, 360)):
    return scene(seed, size).filter(ImageFilter.GaussianBlur(0.7))


def page(seed, size=(560, 400)):
    chance, picture = np.random.default_rng(seed), Image.new("RGB", size, "white")
    for top in range(12, size[1] - 20, 26):
        words = (
            "".join(chance.choice(list("abcdefghiklmnoprstuwy"), chance.integers(2, 8))) for _ in range(11)
        )
        ImageDraw.Draw(picture).text((14, top), " ".join(words), "black", ImageFont.load_default(18))
    return picture


def stamped(
    background, outlines, centre, size, colours=("black", "white"), squash=1, lean=0, margin=1.2, **move
):
    """Print a mark on a label. The result's `info["map"]` is the homography from the mark's coordinates."""
    linear = moved(np.diag([squash, 1]), scale=size / 2, **move).T
    shift = np.array([[1, 0, centre[0]], [0, 1, centre[1]], [0, 0, 1]])
    homography = shift @ np.block([[linear, np.zeros((2, 1))], [np.array([[lean, 0, 1]])]])
    side, corner = int(2.4 * size), np.subtract(centre, 1.2 * size).astype(int)
    label = [margin * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], float)]
    picture = background.copy()
    for shapes, colour in ((label, colours[1]), (outlines, colours[0])):
        placed = (cv2.perspectiveTransform(one[None], homography)[0] - corner for one in shapes)
        picture.paste(colour, tuple(corner.tolist()), coverage(*placed, side=side))
    picture.info["map"] = homography
    return picture
