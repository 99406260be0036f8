"""The page at `GET /docs`. FastAPI's own would load Swagger UI from a CDN."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from ..view.frame import whole_page

Schema = dict[str, Any]

STYLE = """<style>
.w2fgn #api h2 { color: inherit; font-size: 17px; }
.w2fgn #api table { font-size: 14px; }
.w2fgn #api td { border-width: 0 0 1px; overflow-wrap: anywhere; padding: 2px 14px 2px 0; text-align: start; }
</style>"""


def reference_page(openapi: Schema) -> str:
    return "".join(whole_page([STYLE, '<main id="api">', *_sections(openapi), "</main>"], "The API"))


def _sections(openapi: Schema) -> Iterator[str]:
    yield '<h1>The API</h1><p>Try it in <a href="./">the playground</a>. '
    yield 'Programs can read <a href="openapi.json">the OpenAPI schema</a>.</p>'
    for path, methods in openapi["paths"].items():
        for method, route in methods.items():
            bodies = ({"Request": route["requestBody"]} if "requestBody" in route else {}) | route["responses"]
            rows = [(name, body["content"]["application/json"]["schema"], body) for name, body in bodies.items()]
            yield _section(f"{method.upper()} {path}", route, rows)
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
