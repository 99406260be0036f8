"""The page at `GET /docs`. FastAPI's own would load Swagger UI from a CDN."""

import json
import shlex
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from ..view.frame import whole_page
from .limits import KEY_VARIABLE

Schema = dict[str, Any]

EXAMPLE = {"inputs": "She has numbness in the fingers and toes.", "parameters": {"threshold": 0.5}}
STYLE = """<style>
.w2fgn #api h2 { color: inherit; font-size: 17px; }
.w2fgn #api pre { font-size: 14px; overflow-wrap: anywhere; user-select: all; white-space: pre-wrap; }
.w2fgn #api table { font-size: 14px; }
.w2fgn #api td:first-child { min-width: 4.5em; }
.w2fgn #api td { border-width: 0 0 1px; overflow-wrap: anywhere; padding: 2px 14px 2px 0; text-align: start; }
</style>"""


def reference_page(openapi: Schema, url: str, *, needs_key: bool) -> str:
    content = [STYLE, '<main id="api">', *_opening(url, needs_key), *_sections(openapi), "</main>"]
    return "".join(whole_page(content, "The API"))


def _opening(url: str, needs_key: bool) -> Iterator[str]:
    key = f' -H "Authorization: Bearer ${KEY_VARIABLE}"' * needs_key
    command = f"curl {shlex.quote(url)} -H 'Content-Type: application/json'{key} -d {shlex.quote(json.dumps(EXAMPLE))}"
    yield f'<h1>The API</h1><pre id="example">{escape(command)}</pre><p>Requests and replies are JSON. '
    yield f"The API key goes in that header, so set {KEY_VARIABLE} to it first. " if needs_key else "No key is needed. "
    yield 'Try the model in <a href="./">the playground</a>. '
    yield 'Programs can read <a href="openapi.json">the OpenAPI schema</a>.</p>'


def _sections(openapi: Schema) -> Iterator[str]:
    for path, methods in openapi["paths"].items():
        for method, route in methods.items():
            bodies = ({"Request": route["requestBody"]} if "requestBody" in route else {}) | route["responses"]
            rows = [(name, body["content"]["application/json"]["schema"], body) for name, body in bodies.items()]
            only_for = "".join(f" (for {tag})" for tag in route.get("tags", ()))
            yield _section(f"{method.upper()} {path}{only_for}", route, rows)
    for title, schema in openapi["components"]["schemas"].items():
        yield _section(title, schema, [(name, field, field) for name, field in schema["properties"].items()])


def _section(title: str, described: Schema, rows: Sequence[tuple[str, Schema, Schema]]) -> str:
    """A row is a name, its type and what describes it."""
    cells = "".join(f"<tr><td>{name}<td>{_type(schema)}<td>{_description(about)}" for name, schema, about in rows)
    return f'<section><h2 id="{title}">{title}</h2><p>{_description(described)}</p><table>{cells}</table></section>'


def _description(described: Schema) -> str:
    return escape(described.get("description", "").replace("`", ""))


def _type(schema: Schema) -> str:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return f'<a href="#{name}">{name}</a>'
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(_type, choices))
    if items := schema.get("prefixItems"):
        return f"[{', '.join(map(_type, items))}]"
    return f"[{_type(schema['items'])}, …]" if "items" in schema else schema.get("type", "any")
