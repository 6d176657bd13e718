"""Fits staff's accent colour to the light and the dark page, so that links and buttons stay legible."""

CONTRAST = 4.6  # WCAG asks 4.5 of text
# The least favourable ground of each theme: --tint in base.css.
LIGHT_GROUND = (0xEF, 0xEF, 0xEC)
DARK_GROUND = (0x2E, 0x30, 0x33)

Colour = tuple[int, ...]


def on_light(accent: str) -> str:
    return _legible(accent, LIGHT_GROUND, toward=0)


def on_dark(accent: str) -> str:
    return _legible(accent, DARK_GROUND, toward=255)


def contrast(one: Colour, other: Colour) -> float:
    darker, lighter = sorted(map(_luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def _legible(accent: str, ground: Colour, toward: int) -> str:
    given = bytes.fromhex(accent.removeprefix("#"))
    mixed = (tuple(round(each + (toward - each) * step / 100) for each in given) for step in range(101))
    return "#" + bytes(next(colour for colour in mixed if contrast(colour, ground) >= CONTRAST)).hex()


def _luminance(colour: Colour) -> float:
    shares = (each / 255 for each in colour)
    red, green, blue = (each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in shares)
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)
