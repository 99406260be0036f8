"""What every page has around its content: the styles, a script if any, and a policy that lets nothing else run."""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path


def asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def styled(content: Iterable[str]) -> Iterator[str]:
    """The content with its styles, which touch nothing outside it. A notebook shows this."""
    yield f'<div class="w2fgn"><style>\n{asset("style.css")}</style>\n'
    yield from content
    yield "</div>\n"


def whole_page(content: Iterable[str], title: str, script: str = "", *, connect: bool = False) -> Iterator[str]:
    """Only `script` may run. With `connect` it may call the server that sent the page."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    policy += f"; script-src 'sha256-{digest}'" * bool(script) + "; connect-src 'self'" * connect
    yield f"""<!doctype html>
<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="color-scheme" content="light dark"><title>{title}</title></head>
<body style="margin:0;background:light-dark(#fff,#16181d)">
"""
    yield from styled(content)
    yield f"<script>{script}</script>" * bool(script) + "</body></html>\n"
