"""SVGs that are blank until their SMIL animation runs, which resvg does not do."""

import re

from shapeseek.images.formats.svg.parsing import NUMBER, Element, local_name

# Nothing here can link to anything, so the document's checks still hold.
_OPACITIES = ("opacity", "fill-opacity", "stroke-opacity")
_GEOMETRY = ("x", "y", "cx", "cy", "r", "rx", "ry", "width", "height", "d", "points", "transform")
_OTHERS = ("stroke-width", "stroke-dasharray", "stroke-dashoffset", "visibility", "display")


def show_animated(root: Element) -> bool:
    """Give each animated attribute the key value that shows most, and say whether there was any."""
    shown: set[tuple[Element, str]] = set()
    for animation in root.iter("{*}animate", "{*}set", "{*}animateTransform"):
        name, target = animation.get("attributeName", ""), animation.getparent()
        listed = animation.get("values") or f"{animation.get('from', '')};{animation.get('to', '')}"
        values = [value.strip() for value in listed.split(";") if value.strip()]
        if target is None or not values or name not in (*_OPACITIES, *_GEOMETRY, *_OTHERS):
            continue
        start = "0" if name in _OPACITIES else values[0]
        value = max(reversed(values), key=lambda one: _difference(one, start))
        if local_name(animation.tag) == "animateTransform":
            before = target.get(name, "") if animation.get("additive") == "sum" else ""
            value = f"{before} {animation.get('type', 'translate')}({value})"
        elif (target, name) in shown:  # Later animations often undo the first.
            continue
        target.set(name, value)
        shown.add((target, name))
    return bool(shown)


def _difference(one: str, other: str) -> float:
    pairs = zip(re.findall(NUMBER, one), re.findall(NUMBER, other), strict=False)
    return sum(abs(float(ours) - float(theirs)) for ours, theirs in pairs)
