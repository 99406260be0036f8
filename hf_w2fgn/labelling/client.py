"""Requests to an OpenAI-compatible server, and to no other address."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from ..core.errors import InputError
from .prompt import AnswerError, Message, without_system

KEY_VARIABLE = "W2FGN_LLM_KEY"
TIMEOUT = 300.0  # seconds
RETRIES = 3

_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent")
_WRONG_ADDRESS = "Check the model's name, and the URL, which usually ends in /v1"
_SETUP_FIXES = {401: f"Put the server's key in {KEY_VARIABLE}", 404: _WRONG_ADDRESS, 405: _WRONG_ADDRESS}
_FIXES = {400: "Check the model's name and the options", 403: _SETUP_FIXES[401], 429: "Lower --llm_concurrency"}
SHORTEN = "Give fewer or shorter --examples, or raise the server's context length"

# As OpenAI, vLLM, llama.cpp and their like word them.
_SPENT = re.compile(r"insufficient[_ ](quota|balance|credits|funds)|billing_hard_limit|credit balance", re.IGNORECASE)
_OVERFLOW = re.compile(r"context[_ ](length|size|window)|(prompt|input) is too long|too many tokens", re.IGNORECASE)
_OF_ROLES = re.compile(r"\broles?\b", re.IGNORECASE)


class Reply(NamedTuple):
    content: Any
    finish_reason: Any
    prompt_tokens: int  # that the model read, or 0 if the server does not say

    def answer(self) -> str:
        if self.finish_reason == "length":
            raise AnswerError(
                'got an answer that was cut off, by "max_tokens" or by the end of the context. Raise the first in '
                "--llm_options or the second on the server, or give fewer --examples"
            )
        if self.finish_reason in ("content_filter", "error", "abort") or not isinstance(self.content, str):
            raise AnswerError("got a refusal or an empty answer")
        return self.content


class RequestError(AnswerError):
    """The server gave no answer at all."""


class RejectionError(RequestError):
    """It may be about this text alone, as from a content filter."""


class SetupError(RequestError):
    """The address, the model's name or the key is wrong, so no other text would do better."""


class QuotaError(RequestError):
    """The account can pay for no more, which waiting does not change."""


class Client:
    def __init__(self, url: str, model: str, options: Mapping[str, Any], timeout: float) -> None:
        self.url, self.query = _read_url(url)
        self.model, self.options, self.timeout = model, options, timeout
        self.takes_system: bool | None = None  # a message with that role; unknown until a request has succeeded
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not re.fullmatch("[!-~]*", self._key):
            raise InputError(f"{KEY_VARIABLE} has a space or a character that no key has. Copy the key again.")
        try:
            import openai
        except ModuleNotFoundError:
            raise InputError("--llm needs openai. In a clone of hf_w2fgn, run: pip install '.[llm]'") from None
        # A proxy from the environment could read plain HTTP. It only relays HTTPS, which stays encrypted.
        hooks: Any = {"request": [self._sign], "response": [_forbid_vain_retries]}
        try:
            transport = openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=self.url.startswith("https:"), event_hooks=hooks
            )
        except (ImportError, ValueError):
            raise InputError("The proxy in ALL_PROXY or HTTPS_PROXY cannot be used. Name an http:// proxy.") from None
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key="unused",
            default_query=self.query,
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

    def ask(self, messages: Sequence[Message]) -> Reply:
        """The client retries, with pauses, after a timeout, a lost connection, 429 and 5xx."""
        import openai

        try:
            reply = self._post_in_any_form(messages)
            choice, tokens = reply["choices"][0], (reply.get("usage") or {}).get("prompt_tokens")
            content = choice["message"].get("content")
            if isinstance(content, list):  # blocks, of which others hold thoughts
                content = "".join(block["text"] for block in content if block.get("type") == "text") or None
            return Reply(content, choice.get("finish_reason"), int(tokens or 0))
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

    def _post_in_any_form(self, messages: Sequence[Message]) -> Any:
        """Until one form has worked, a rejected request is sent again with no system message."""
        import openai

        def post(system: bool) -> Any:
            body = {**self.options, "model": self.model, "messages": messages if system else without_system(messages)}
            reply = self._client.post("/chat/completions", body=body, cast_to=object)
            self.takes_system = system
            return reply

        known = self.takes_system
        try:
            return post(known is not False)
        except openai.APIStatusError as error:
            may_be_roles = error.status_code in (400, 422) or _OF_ROLES.search(error.response.text)
            if known is not None or not may_be_roles or _OVERFLOW.search(error.response.text):
                raise
        return post(False)

    def _refusal(self, error: Any) -> RequestError:
        """A server's own message is not passed on, since it may quote the text or the key."""
        status = error.status_code
        problem = f"got HTTP {status} from {self.url}"
        if error.param in (*self.options, "model", "messages"):
            problem += f', about "{error.param}"'
        if status < 400:
            return SetupError(f"{problem}. Redirects are not followed, so name the server's final address")
        if status == 402 or (status in (400, 403, 429) and _SPENT.search(error.response.text)):
            return QuotaError(f"{problem}. The account's quota or credit is spent. Add some, or use another key")
        if status == 413 or (status in (400, 422, 500) and _OVERFLOW.search(error.response.text)):
            return RejectionError(
                f'{problem}. The request and its "max_tokens" do not fit the model\'s context. {SHORTEN}'
            )
        if status in _SETUP_FIXES:
            return SetupError(f"{problem}. {_SETUP_FIXES[status]}")
        kind = RejectionError if status in (400, 403, 422) else RequestError
        return kind(f"{problem}. {_FIXES.get(status, 'The server may have logged the cause')}")


def _forbid_vain_retries(response: Any) -> None:
    if response.status_code == 429 and _SPENT.search(response.read().decode(errors="replace")):
        response.headers["x-should-retry"] = "false"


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
    return f"{parts.scheme}://{parts.netloc}{path}", dict(parse_qsl(parts.query, keep_blank_values=True))
