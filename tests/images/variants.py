"""One shape, as people really have it."""

import base64

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from tests.drawing import coverage, encoded, fitted, svg, svg_polygon

SIDE = 256
pillow_heif.register_heif_opener()


def on_transparent(image, colour):
    layer = Image.new("RGBA", image.size, colour)
    layer.putalpha(image)
    return layer


def tight(image, like):
    return image.crop(like.point(lambda value: 255 * (value > 200)).getbbox())


def speckled(image, share):
    pixels, chance = np.array(image), np.random.default_rng(0)
    struck = chance.random(pixels.shape) < share
    pixels[struck] = chance.choice([0, 255], struck.sum())
    return Image.fromarray(pixels)


def noisy(pixels, deviation):
    return Image.fromarray(
        np.clip(np.random.default_rng(0).normal(pixels, deviation), 0, 255).astype(np.uint8)
    )


def on_paper(image, light, ink=0.25, tint=(1, 0.97, 0.9)):
    """`light` is a function of x and y from 0 to 1."""
    across, down = np.meshgrid(*[np.linspace(0, 1, side) for side in image.size])
    return noisy((light(across, down) * (1 - (1 - ink) * np.asarray(image) / 255))[..., None] * tint, 3)


def slope(x, y):
    return 250 - 120 * x - 50 * y


def vignette(x, y):
    return 250 - 330 * ((x - 0.4) ** 2 + (y - 0.45) ** 2) / 1.3


def shadow(x, y):
    return 235 - 110 / (1 + np.exp((0.6 - x - 0.3 * y) * 14))


def framed(image, width, colour, margin=0):
    ground = image.getpixel((0, 0))
    return ImageOps.expand(ImageOps.expand(image, width, colour), margin, ground)


def pen_line(points, width, gaps=()):
    """White on black. Each gap is where it starts, and how many points it leaves out."""
    page = Image.new("L", (4 * SIDE, 4 * SIDE))
    skipped = {start + step for start, length in gaps for step in range(length)}
    for number, (here, there) in enumerate(zip(points * 4, np.roll(points, -1, axis=0) * 4, strict=True)):
        if number not in skipped:
            ImageDraw.Draw(page).line([*here, *there], 255, round(4 * width))
            ImageDraw.Draw(page).circle(here, 2 * width, 255)
    return page.reduce(4)


def sideways(image, format):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(image.transpose(Image.Transpose.ROTATE_90), format, exif=exif)


def variants(shape):
    """By name, a file's content. Each shows the shape upright."""
    points = fitted(shape, SIDE, 28)
    white = coverage(points, side=SIDE)
    black, values, mask = ImageOps.invert(white), np.asarray(white), np.asarray(white) > 127
    blank = Image.new("L", white.size, 255)
    two_colours = Image.new("RGB", white.size, "white")
    two_colours.paste(
        ImageOps.colorize(
            Image.linear_gradient("L").point(lambda value: 255 * (value > 120)), "navy", (205, 205, 205)
        ),
        mask=white,
    )
    wood = cv2.GaussianBlur(np.random.default_rng(1).normal(0, 60, (SIDE, SIDE)), (0, 0), 5, sigmaY=0.7)[
        ..., None
    ] + (170, 120, 70)
    hot = np.random.default_rng(0).random(values.shape) < 0.0003
    rounded = Image.new("L", white.size)
    ImageDraw.Draw(rounded).rounded_rectangle((0, 0, SIDE - 1, SIDE - 1), 10, 255)
    embedded = base64.b64encode(encoded(black)).decode()
    share = values[..., None] / 255
    return {
        "white on black": encoded(white),
        "black on white": encoded(black),
        "black on transparent": encoded(on_transparent(white, "black")),
        "white on transparent": encoded(on_transparent(white, "white")),
        "palette transparency": encoded(Image.fromarray(mask.astype(np.uint8)).convert("P"), transparency=0),
        "opaque alpha": encoded(black.convert("RGBA")),
        "screenshot with clear corners": encoded(Image.merge("LA", [black, rounded])),
        "equal brightness": encoded(ImageOps.colorize(white, (200, 60, 60), (40, 141, 60))),
        "faint": encoded(white.point(lambda value: 200 + value // 12)),
        "blurred": encoded(black.filter(ImageFilter.GaussianBlur(3))),
        "zero and one": encoded(Image.fromarray(mask.astype(np.uint8))),
        "one bit": encoded(Image.fromarray(mask)),
        "fax": encoded(Image.fromarray(~mask), "TIFF", compression="group4"),
        "sixteen bits": encoded(Image.fromarray(values.astype(np.uint16) * 100 + 3000)),
        "sixteen bits, noisy": encoded(
            Image.fromarray(np.random.default_rng(0).normal(values * 8.0 + 900, 60).astype(np.uint16)), "TIFF"
        ),
        "sixteen bits with hot pixels": encoded(
            Image.fromarray(np.where(hot, 65_535, values + 100.0).astype(np.uint16))
        ),
        "floats": encoded(Image.fromarray(values.astype(np.float32) / 255), "TIFF"),
        "cmyk": encoded(white.convert("CMYK"), "JPEG"),
        "gif": encoded(on_transparent(white, "red"), "GIF"),
        "animated gif": encoded(black, "GIF", save_all=True, append_images=[black.rotate(90)]),
        "webp": encoded(on_transparent(white, "blue"), "WEBP"),
        "avif": encoded(black.convert("RGB"), "AVIF"),
        "heic": encoded(black.convert("RGB"), "HEIF"),
        "bmp": encoded(black, "BMP"),
        "pnm": encoded(black, "PPM"),
        "ico": encoded(on_transparent(white, "black"), "ICO"),
        "tiff with a blank first page": encoded(blank, "TIFF", save_all=True, append_images=[black]),
        **{
            f"{format} saved sideways": sideways(black.convert("RGB"), format)
            for format in ("JPEG", "PNG", "TIFF", "WEBP", "AVIF")
        },
        "cropped tight": encoded(tight(white, white)),
        "cropped tight, inverted": encoded(tight(black, white)),
        "hairline border": encoded(framed(black, 1, 0)),
        "border": encoded(framed(white, 5, 255)),
        "grey border": encoded(framed(black, 3, 128)),
        "red border": encoded(framed(black.convert("RGB"), 4, "red"), "JPEG"),
        "border with a margin": encoded(framed(black, 2, 0, margin=9)),
        "border on transparent": encoded(on_transparent(framed(white, 2, 255), "black")),
        "cropped tight in a border": encoded(framed(tight(black, white), 2, 0)),
        "speckled": encoded(speckled(black, 0.01)),
        "heavily speckled": encoded(speckled(white, 0.1)),
        "grainy": encoded(noisy(60 + values * 0.55, 22)),
        "jpeg": encoded(black, "JPEG", quality=8),
        "colour jpeg": encoded(ImageOps.colorize(white, "gold", "teal"), "JPEG", quality=12),
        **{
            f"paper with a {light.__name__}": encoded(on_paper(white, light), "JPEG")
            for light in (slope, vignette, shadow)
        },
        "pencil grey on paper": encoded(on_paper(white, slope, ink=0.55).convert("L")),
        "clean gradient": encoded(
            Image.fromarray((np.linspace(250, 90, SIDE) * (1 - 0.7 * values / 255)).astype(np.uint8))
        ),
        "on wood": encoded(noisy(wood * (1 - share) + share * (40, 90, 190), 2), "JPEG"),
        "dark and pale halves": encoded(two_colours),
        "large": encoded(black.resize((3000, 3000), Image.Resampling.BILINEAR), "JPEG"),
        "pen line": encoded(ImageOps.invert(pen_line(points, 2))),
        "pen line with gaps": encoded(ImageOps.invert(pen_line(points, 3, [(10, 4), (90, 3), (150, 5)]))),
        "pen line on paper": encoded(on_paper(pen_line(points, 2.5, [(40, 4)]), slope), "JPEG"),
        "svg": svg(svg_polygon(points), f'viewBox="0 0 {SIDE} {SIDE}"'),
        "white svg": svg(svg_polygon(points, 'fill="white"'), f'viewBox="0 0 {SIDE} {SIDE}"'),
        "stroked svg": svg(
            svg_polygon(points, 'fill="none" stroke="red" stroke-width="3"'), f'viewBox="0 0 {SIDE} {SIDE}"'
        ),
        "svg with a ground": svg(
            '<rect width="256" height="256" fill="#246"/>' + svg_polygon(points, 'fill="gold"'),
            f'viewBox="0 0 {SIDE} {SIDE}"',
        ),
        "svg round a png": svg(
            f'<image width="256" height="256" href="data:image/png;base64,{embedded}"/>',
            f'viewBox="0 0 {SIDE} {SIDE}"',
        ),
        "svg in utf-16": svg(svg_polygon(points), f'viewBox="0 0 {SIDE} {SIDE}"').decode().encode("utf-16"),
        "svg with a byte order mark": b"\xef\xbb\xbf<?xml version='1.0'?>\r\n"
        + svg(svg_polygon(points), f'viewBox="0 0 {SIDE} {SIDE}"'),
    }
