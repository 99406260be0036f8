"""Replies to requests that are not served. They name the cause, and their line in the log holds no user's text."""

import json
import logging
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse

from .limits import TooLarge

logger = logging.getLogger(__name__)

# Label Studio shows its user no cause, and the mistakes in its requests quote only the labelling config.
LABEL_STUDIO_PATHS = ("/setup", "/predict")
# Any other path may hold a user's text, or is Label Studio's webhook, which never has the key.
LOGGED_PATHS = ("/", "/playground", "/info", *LABEL_STUDIO_PATHS)


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """A message may quote a lone surrogate, which becomes its JSON escape."""
        return json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")


def refuse(request: Request, status: int, message: str, headers: Any = None) -> Json:
    """The reply has the Hub's shape, whose `error` its clients show."""
    if (path := request.scope["path"]) in LOGGED_PATHS:
        may_quote = status == 400 and path not in LABEL_STUDIO_PATHS
        logger.warning("Refused %s (%d): %s", path, status, "The reply names the mistake." if may_quote else message)
    if (status, path) == (413, "/predict") and request.headers.get("user-agent", "").startswith("heartex/"):
        # Label Studio drops a refused batch and reports success. Given one result for several tasks, it sends each
        # task alone. It stores nothing of a result that has no "result".
        logger.warning("Label Studio: if that request had several tasks, it will now send them one at a time.")
        return Json({"results": [{"error": message}]})
    return Json({"error": message}, status, headers)


async def explain(request: Request, error: Any) -> Json:
    """FastAPI's own replies to these errors have another shape, and repeat the whole input."""
    if isinstance(error.__cause__, TooLarge):
        return refuse(request, 413, str(error.__cause__))
    if isinstance(error.__cause__, RecursionError):
        return refuse(request, 400, "The body's JSON is nested too deeply.")
    if isinstance(error.__cause__, ValueError):
        return refuse(request, 400, f"The body is not valid JSON in UTF-8: {error.__cause__}")
    if not isinstance(error, RequestValidationError):
        return refuse(request, error.status_code, error.detail, error.headers)
    first = error.errors()[0]
    if name := ".".join(map(str, first["loc"][1:])):
        return refuse(request, 400, f'"{name:.80}": {first["msg"]}.')
    message = 'The body is not valid JSON for this route. Send a JSON object, such as {"inputs": "A text."}.'
    return refuse(request, 400, message)
