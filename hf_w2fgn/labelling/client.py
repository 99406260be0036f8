"""Requests to an OpenAI-compatible server, and to no other address."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ..core.errors import InputError
from .prompt import AnswerError, Message

KEY_VARIABLE = "W2FGN_LLM_KEY"
TIMEOUT = 300.0  # seconds
RETRIES = 3

_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent")
_WRONG_ADDRESS = "Check the model's name, and the URL, which usually ends in /v1"
_SETUP_FIXES = {401: f"Put the server's key in {KEY_VARIABLE}", 404: _WRONG_ADDRESS, 405: _WRONG_ADDRESS}
_FIXES = {400: "Check the model's name and the options", 403: _SETUP_FIXES[401], 429: "Lower --llm_concurrency"}


class RequestError(AnswerError):
    """The server gave no answer at all."""


class RejectionError(RequestError):
    """It may be about this text alone, as from a content filter."""


class SetupError(RequestError):
    """The address, the model's name or the key is wrong, so no other text would do better."""


class Client:
    def __init__(self, url: str, model: str, options: Mapping[str, Any], timeout: float) -> None:
        self.url, query = _read_url(url)
        self.model, self.options, self.timeout = model, options, timeout
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not re.fullmatch("[!-~]*", self._key):
            raise InputError(f"{KEY_VARIABLE} has a space or a character that no key has. Copy the key again.")
        try:
            import openai
        except ModuleNotFoundError:
            raise InputError("--llm needs openai. In a clone of hf_w2fgn, run: pip install '.[llm]'") from None
        # A proxy from the environment could read plain HTTP. It only relays HTTPS, which stays encrypted.
        try:
            transport = openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=self.url.startswith("https:"), event_hooks={"request": [self._sign]}
            )
        except (ImportError, ValueError):
            raise InputError("The proxy in ALL_PROXY or HTTPS_PROXY cannot be used. Name an http:// proxy.") from None
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key="unused",
            default_query=query,
            timeout=openai.Timeout(timeout, connect=min(timeout, 10)),
            max_retries=RETRIES,
            http_client=transport,
        )

    def _sign(self, request: Any) -> None:
        """The client adds the headers of any OpenAI account that it finds in the environment."""
        for name in [name for name in request.headers if name not in _HEADERS]:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def close(self) -> None:
        self._client.close()

    def ask(self, messages: Sequence[Message]) -> str:
        """The client retries, with pauses, after a timeout, a lost connection, 429 and 5xx."""
        import openai

        body = {**self.options, "model": self.model, "messages": messages}
        try:
            choice = self._client.post("/chat/completions", body=body, cast_to=object)["choices"][0]  # type: ignore[index]
            content, reason = choice["message"].get("content"), choice.get("finish_reason")
        except openai.APIStatusError as error:
            raise self._refusal(error) from None
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
                problem = f"could not reach {self.url} ({error.__cause__})"
                raise SetupError(f"{problem}. Check the URL, and that the server is running") from None
            if isinstance(error, openai.APITimeoutError):
                raise RequestError(f"got no answer in {self.timeout:g} seconds. Raise --llm_timeout") from None
            raise RequestError("lost the connection to the server") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise RequestError(f"got a reply that is no chat completion. {_WRONG_ADDRESS}") from None
        if reason == "length":
            raise AnswerError('got an answer that was cut off. Raise "max_tokens" in --llm_options')
        if reason in ("content_filter", "error", "abort") or not isinstance(content, str):
            raise AnswerError("got a refusal or an empty answer")
        return content

    def _refusal(self, error: Any) -> RequestError:
        """A server's own message is not passed on, since it may quote the text or the key."""
        status = error.status_code
        problem = f"got HTTP {status} from {self.url}"
        if error.param in (*self.options, "model", "messages"):
            problem += f', about "{error.param}"'
        if status < 400:
            return SetupError(f"{problem}. Redirects are not followed, so name the server's final address")
        if status in _SETUP_FIXES:
            return SetupError(f"{problem}. {_SETUP_FIXES[status]}")
        kind = RejectionError if status in (400, 403, 413, 422) else RequestError
        return kind(f"{problem}. {_FIXES.get(status, 'The server may have logged the cause')}")


def _read_url(url: str) -> tuple[str, dict[str, str]]:
    """The address to which the client adds /chat/completions, and its query."""
    try:
        parts = urlsplit(str(url).strip())
        is_sound = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or not parts.geturl().isprintable() or " " in parts.netloc:
        raise InputError("--llm needs a server's whole address, such as http://localhost:8000/v1.")
    if "@" in parts.netloc:
        raise InputError(f"The URL of --llm must hold no user name or password. Put the key in {KEY_VARIABLE}.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc}{path}", dict(parse_qsl(parts.query))
