"""What stands before the routes: the key, the limits on a body and on the queue, and the catching of errors."""

import asyncio
import base64
import hmac
import logging
import traceback
from contextlib import suppress

from fastapi.security.http import HTTPBase, HTTPBearer
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core.errors import InputError
from .limits import BODY_SECONDS, Limits, TooLarge
from .refusals import Json, refuse

logger = logging.getLogger(__name__)

OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json")  # a GET of these needs no key
BEARER = HTTPBearer(auto_error=False)
BASIC = HTTPBase(scheme="basic", scheme_name="HTTPBasic", auto_error=False)  # HTTPBasic takes only ASCII user names


class Guard:
    """Middleware, since FastAPI reads a body before it runs any dependency.

    A POST counts towards the queue from its headers to its reply.
    """

    def __init__(self, app: ASGIApp, key: str | None, limits: Limits) -> None:
        self.app, self.key, self.limits, self.waiting = app, key, limits, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if scope["method"] == "HEAD":  # FastAPI has no such routes. The HTTP server leaves out the reply's body.
            scope = {**scope, "method": "GET"}
        request = Request(scope, receive)
        if response := await self._refuse(request) or await self._run(request, send):
            await response(scope, receive, send)

    async def _refuse(self, request: Request) -> Json | None:
        path = request.scope["path"]
        is_open = request.method == "GET" and path in OPEN_PATHS
        if self.key and not is_open and not hmac.compare_digest(await _given_key(request), self.key.encode()):
            message = "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`."
            return refuse(request, 401, message, {"WWW-Authenticate": "Bearer"})
        if request.method == "POST" and path != "/setup" and self.waiting >= self.limits.max_queue:
            message = f"The server is busy with {self.limits.max_queue} requests, its --max_queue. Try again soon."
            return refuse(request, 503, message, {"Retry-After": "1"})
        return None

    async def _run(self, request: Request, send: Send) -> Json | None:
        self.waiting += request.method == "POST"
        try:
            headers = MutableHeaders(scope=request.scope)
            headers["content-type"] = "application/json"  # whatever the client claims
            receive = _bounded(request.receive, int(headers.get("content-length", 0)), self.limits)
            await self.app(request.scope, receive, send)
        except InputError as error:
            return refuse(request, 400, str(error))
        except TooLarge as error:
            return refuse(request, 413, str(error))
        except ClientDisconnect:
            return refuse(request, 499, "The client left before the reply.")  # nginx's status for that
        except asyncio.CancelledError:  # by uvicorn, when its time to stop is up
            return refuse(request, 503, "The server stopped before the request was done. Send it again.")
        except Exception as error:  # its message may quote the text, so only its type and place are logged
            places = "".join(traceback.format_tb(error.__traceback__))
            logger.error("A request failed with %s:\n%s", type(error).__name__, places)
            return Json({"error": f"The server failed with {type(error).__name__}. Its log says where."}, 500)
        finally:
            self.waiting -= request.method == "POST"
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
        limits.check("max_body_bytes", stated_size)
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"The request's body did not arrive within {BODY_SECONDS} seconds.") from None
        size += len(message.get("body", b""))
        limits.check("max_body_bytes", size)
        deadline = deadline if message.get("more_body") else None  # a route then listens for the client to leave
        return message

    return receive_part
