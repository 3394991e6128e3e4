"""Users' text made safe to print: it must not forge a line or steer the terminal."""

import re

# Control characters, those that reorder the text around them, and halves of surrogate pairs.
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_text(text: str) -> str:
    """Whatever a terminal would obey is spelled out as Python's escape for it."""
    return _NOT_TEXT.sub(lambda found: ascii(found[0])[1:-1], text)


def escape_json(encoded: str) -> str:
    """Likewise for JSON on one line, which still decodes to the same value."""
    return _NOT_TEXT.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded)
