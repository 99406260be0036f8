"""What stands before the routes: the key, the limits, and errors that name their cause and log no text."""

import asyncio
import base64
import hmac
import json
import logging
import traceback
from contextlib import suppress
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..core.errors import InputError
from .limits import BODY_SECONDS, Limits

logger = logging.getLogger(__name__)

OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json")  # a GET of these needs no key


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """A message may quote a lone surrogate, which becomes its JSON escape."""
        return json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")


def refusal(status: int, message: str, headers: Any = None) -> Json:
    """The Hub's shape, whose `error` its clients show."""
    return Json({"error": message}, status, headers)


class Guard:
    """ASGI middleware. A POST counts towards the queue from its headers to its reply."""

    def __init__(self, app: ASGIApp, key: str | None, limits: Limits) -> None:
        self.app, self.key, self.limits, self.waiting = app, key, limits, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
        elif response := self._refuse(scope) or await self._run(scope, receive, send):
            await response(scope, receive, send)

    def _refuse(self, scope: Scope) -> Json | None:
        is_open = scope["method"] == "GET" and scope["path"] in OPEN_PATHS
        if self.key and not is_open and not hmac.compare_digest(_given_key(Headers(scope=scope)), self.key.encode()):
            message = "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`."
            return refusal(401, message, {"WWW-Authenticate": "Bearer"})
        if scope["method"] == "POST" and scope["path"] != "/setup" and self.waiting >= self.limits.max_queue:
            message = f"The server is busy with {self.limits.max_queue} requests, its --max_queue. Try again soon."
            return refusal(503, message, {"Retry-After": "1"})
        return None

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> Json | None:
        self.waiting += scope["method"] == "POST"
        try:
            await self.app(scope, receive, send)
        except InputError as error:
            return refusal(400, str(error))
        except ClientDisconnect:
            return refusal(400, "The client left before the reply.")
        except Exception as error:  # its message may quote the text, so only its type and place are logged
            places = "".join(traceback.format_tb(error.__traceback__))
            logger.error("A request failed with %s:\n%s", type(error).__name__, places)
            return refusal(500, f"The server failed with {type(error).__name__}. Its log says where.")
        finally:
            self.waiting -= scope["method"] == "POST"
        return None


def _given_key(headers: Headers) -> bytes:
    """A bearer token, or the password of basic authentication, which is all that Label Studio can send."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode() if scheme.lower() == "bearer" else b""


async def read_object(request: Request, limits: Limits) -> dict[str, Any]:
    """The body as a JSON object, whatever content type it claims."""

    def check_size(size: int) -> None:
        if size > limits.max_body_bytes:
            limit = f"{limits.max_body_bytes} bytes, the server's --max_body_bytes"
            raise HTTPException(413, f"The request is larger than {limit}. Send less at a time.")

    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for part in request.stream():
                check_size(len(body) + len(part))
                body += part
    except TimeoutError:
        raise HTTPException(408, f"The request's body did not arrive within {BODY_SECONDS} seconds.") from None
    try:
        value = json.loads(body)
    except RecursionError:
        raise InputError("The body's JSON is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"The body is not valid JSON in UTF-8: {error}") from None
    if not isinstance(value, dict):
        raise InputError('The body must be a JSON object, such as {"inputs": "A text."}.')
    return value


def check_text_count(count: int, limits: Limits) -> None:
    if count > limits.max_texts:
        limit = f"{limits.max_texts}, the server's --max_texts"
        raise HTTPException(413, f"The request has {count} texts, which is more than {limit}. Send fewer at a time.")
