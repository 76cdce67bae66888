"""Seeded shapes, and pictures of them."""

import io

import numpy as np
from PIL import Image, ImageDraw

SQUARE = np.array([(0, 0), (10, 0), (10, 10), (0, 10)], float)
LEFT_ARROW = np.array([(0, 5), (4, 0), (4, 3), (12, 3), (12, 7), (4, 7), (4, 10)], float)
FLAG = np.array([(0, 0), (7, 1), (9, 4), (2, 5), (2, 12), (0, 11)], float)


def blob(seed, points=200):
    """A smooth outline with no symmetry, of about unit radius."""
    chance = np.random.default_rng(seed)
    turn = np.linspace(0, 2 * np.pi, points, endpoint=False)
    harmonics = np.arange(2, 8)[:, None]
    ripples = (
        chance.normal(size=(6, 1))
        * 0.45
        / harmonics
        * np.cos(harmonics * turn + chance.uniform(0, 7, (6, 1)))
    )
    radius = np.exp(ripples.sum(axis=0))
    return np.column_stack([radius * np.cos(turn), radius * np.sin(turn)])


def star(tips=5, inner=0.45):
    turn = np.arange(2 * tips) * np.pi / tips
    radius = np.where(np.arange(2 * tips) % 2, inner, 1)
    return np.column_stack([radius * np.sin(turn), -radius * np.cos(turn)])


def disc():
    return star(90, inner=1)


def moved(points, rotation=0, scale=1, shift=(0, 0), mirrored=False):
    """As the API describes a match: mirror, rotate counter-clockwise as seen, scale, translate."""
    cos, sin = np.cos(np.radians(rotation)), np.sin(np.radians(rotation))
    return points * (-1 if mirrored else 1, 1) @ np.array([[cos, -sin], [sin, cos]]) * scale + shift


def fitted(points, side=160, margin=12):
    low, high = points.min(axis=0), points.max(axis=0)
    return (points - (low + high) / 2) * (side - 2 * margin) / (high - low).max() + side / 2


def coverage(*outlines, side=160):
    """White on black with shaded edges. Outlines are in pixels; each inverts what is under it."""
    filled = np.zeros((4 * side, 4 * side), bool)
    for points in outlines:
        layer = Image.new("1", (4 * side, 4 * side))
        ImageDraw.Draw(layer).polygon((points * 4).ravel().tolist(), fill=1)
        filled ^= np.asarray(layer)
    return Image.fromarray(filled).convert("L").reduce(4)


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def png(points, side=160):
    return encoded(coverage(fitted(points, side), side=side))


def svg(body, attributes='viewBox="0 0 160 160"'):
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"<svg {spaces} {attributes}>{body}</svg>".encode()


def svg_polygon(points, attributes=""):
    return f'<polygon points="{" ".join(map(str, points.ravel()))}" {attributes}/>'


def write_blobs(folder, seeds):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (folder / f"{seed}.png").write_bytes(png(blob(seed)))
    return folder


def scene(seed, size=(240, 180)):
    """A stand-in for a cluttered photograph: many shaded, overlapping shapes."""
    chance = np.random.default_rng(seed)
    image = Image.new("RGB", size, "grey")
    for _ in range(90):
        points = moved(
            star(chance.integers(2, 5), chance.uniform(0.2, 1)),
            chance.uniform(0, 360),
            chance.uniform(8, 50),
            chance.uniform(0, size),
        )
        ImageDraw.Draw(image).polygon(points.ravel().tolist(), tuple(chance.integers(0, 256, 3).tolist()))
    return Image.fromarray(chance.normal(np.asarray(image), 4).clip(0, 255).astype(np.uint8))
