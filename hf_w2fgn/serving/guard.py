"""What stands before the routes: the key, the limits, and errors that name their cause and log no text."""

import asyncio
import base64
import hmac
import json
import logging
import traceback
from contextlib import suppress
from typing import Any

from fastapi.exceptions import RequestValidationError
from fastapi.security.http import HTTPBase, HTTPBearer
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core.errors import InputError
from .limits import BODY_SECONDS, Limits

logger = logging.getLogger(__name__)

OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json")  # a GET of these needs no key
BEARER = HTTPBearer(auto_error=False)
BASIC = HTTPBase(scheme="basic", scheme_name="HTTPBasic", auto_error=False)  # HTTPBasic takes only ASCII user names


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """A message may quote a lone surrogate, which becomes its JSON escape."""
        return json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")


def refusal(status: int, message: str, headers: Any = None) -> Json:
    """The Hub's shape, whose `error` its clients show."""
    return Json({"error": message}, status, headers)


class Guard:
    """Middleware, since FastAPI reads a body before it runs any dependency.

    A POST counts towards the queue from its headers to its reply.
    """

    def __init__(self, app: ASGIApp, key: str | None, limits: Limits) -> None:
        self.app, self.key, self.limits, self.waiting = app, key, limits, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
        elif response := await self._refuse(scope) or await self._run(scope, receive, send):
            await response(scope, receive, send)

    async def _refuse(self, scope: Scope) -> Json | None:
        is_open = scope["method"] == "GET" and scope["path"] in OPEN_PATHS
        if self.key and not is_open and not hmac.compare_digest(await _given_key(Request(scope)), self.key.encode()):
            message = "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`."
            return refusal(401, message, {"WWW-Authenticate": "Bearer"})
        if scope["method"] == "POST" and scope["path"] != "/setup" and self.waiting >= self.limits.max_queue:
            message = f"The server is busy with {self.limits.max_queue} requests, its --max_queue. Try again soon."
            return refusal(503, message, {"Retry-After": "1"})
        return None

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> Json | None:
        self.waiting += scope["method"] == "POST"
        try:
            headers = MutableHeaders(scope=scope)
            headers["content-type"] = "application/json"  # whatever the client claims
            await self.app(scope, _bounded(receive, int(headers.get("content-length", 0)), self.limits), send)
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


async def _given_key(request: Request) -> bytes:
    """A bearer token, or the password of basic authentication, which is all that Label Studio can send."""
    if (basic := await BASIC(request)) and basic.scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(basic.credentials).partition(b":")[2]
    return token.credentials.encode() if (token := await BEARER(request)) else b""


def _bounded(receive: Receive, stated_size: int, limits: Limits) -> Receive:
    """Limit a body's size and time. FastAPI's `max_body_size` would refuse it without naming the limit."""
    size = 0
    deadline: float | None = asyncio.get_running_loop().time() + BODY_SECONDS

    async def receive_part() -> Message:
        nonlocal size, deadline
        _check_size(stated_size, limits)
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"The request's body did not arrive within {BODY_SECONDS} seconds.") from None
        size += len(message.get("body", b""))
        _check_size(size, limits)
        deadline = deadline if message.get("more_body") else None  # a route then listens for the client to leave
        return message

    return receive_part


async def explain(_: Request, error: Any) -> Json:
    """FastAPI's own replies to these errors have another shape, and repeat the whole input."""
    if isinstance(error.__cause__, RecursionError):
        return refusal(400, "The body's JSON is nested too deeply.")
    if isinstance(error.__cause__, ValueError):
        return refusal(400, f"The body is not valid JSON in UTF-8: {error.__cause__}")
    if not isinstance(error, RequestValidationError):
        return refusal(error.status_code, error.detail, error.headers)
    first = error.errors()[0]
    if name := ".".join(map(str, first["loc"][1:])):
        return refusal(400, f'"{name:.80}": {first["msg"]}.')
    return refusal(400, 'The body is not valid JSON for this route. Send a JSON object, such as {"inputs": "A text."}.')


def _check_size(size: int, limits: Limits) -> None:
    if size > limits.max_body_bytes:
        limit = f"{limits.max_body_bytes} bytes, the server's --max_body_bytes"
        raise HTTPException(413, f"The request is larger than {limit}. Send less at a time.")


def check_text_count(count: int, limits: Limits) -> None:
    if count > limits.max_texts:
        limit = f"{limits.max_texts}, the server's --max_texts"
        raise HTTPException(413, f"The request has {count} texts, which is more than {limit}. Send fewer at a time.")
