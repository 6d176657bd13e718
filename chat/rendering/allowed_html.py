"""The only HTML that a rendered message may hold. It is a second guard: the renderer already escapes all text."""

import nh3

_HTML = """p h2 h3 h4 h5 h6 blockquote ul ol li em strong b i del sup bdi a code pre div span button br hr
    table thead tbody tr th td"""
_WITH_CLASSES = "div span pre button th td"
_MATHML = """math mrow mi mn mo ms mtext mspace msub msup msubsup mfrac msqrt mroot mover munder munderover mtable mtr
    mtd mstyle mpadded mphantom mmultiscripts mprescripts"""
_MATHML_ATTRIBUTES = """display mathvariant stretchy fence form accent displaystyle scriptlevel linethickness
    movablelimits minsize maxsize lspace rspace accentunder symmetric largeop separator mathcolor
    width height depth voffset class"""

_cleaner = nh3.Cleaner(
    tags={*_HTML.split(), *_MATHML.split()},
    attributes={
        "*": {"dir"},
        "a": {"href", "class"},
        "ol": {"start"},
        **{tag: {"class", "tabindex"} for tag in _WITH_CLASSES.split()},
        **{tag: set(_MATHML_ATTRIBUTES.split()) for tag in _MATHML.split()},
    },
    set_tag_attribute_values={"a": {"target": "_blank"}},
    link_rel="noopener noreferrer nofollow",
    url_schemes={"http", "https", "mailto"},
)


def clean(html: str) -> str:
    return _cleaner.clean(html)
