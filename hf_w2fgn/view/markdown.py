"""A user's words inside a card."""

import re
from collections.abc import Iterable


def escape(text: str, keep: str = "") -> str:
    """Write as character references whatever Markdown or HTML could act on. Inside a line, more can be kept."""
    return re.sub(
        r"[^\w /-]|(?<![^\W_])_|_(?![^\W_])",
        lambda match: match[0] if match[0] in keep else f"&#{ord(match[0])};",
        text,
    )


def other_heads(attributes: Iterable[str] | None, relations: Iterable[str] | None) -> str:
    named = {"Attributes": attributes, "Relations": relations}
    return "".join(f" {title}: {', '.join(map(escape, names))}." for title, names in named.items() if names)
