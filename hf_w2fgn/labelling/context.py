"""Noticing a server that drops the oldest messages beyond its context and answers as usual, as Ollama does."""

from collections.abc import Sequence
from contextlib import suppress
from threading import Lock

from .client import SHORTEN, Client, RejectionError, Reply, RequestError
from .prompt import Message

LEAST_CONTEXT = 2048  # tokens. No server's default is smaller
BYTES_PER_TOKEN = 2  # few texts have less


class ContextCheck:
    """The request is sent again with a longer first example. If the server counts no more tokens, it does not read it.

    That needs no tokenizer. The example grows by the text itself, so one check also clears texts of twice the size.
    """

    def __init__(self, client: Client, opening: Sequence[Message]) -> None:
        self._client, self._opening, self._lock = client, opening, Lock()
        # The bytes of the longest text that is known to fit.
        self._fits = LEAST_CONTEXT * BYTES_PER_TOKEN - sum(len(message["content"].encode()) for message in opening)

    def check(self, asked: Message, reply: Reply) -> None:
        size = len(asked["content"].encode())
        if len(self._opening) < 2 or not reply.prompt_tokens or size <= self._fits:
            return
        instructions, first, *others = self._opening
        longer = first | {"content": f"{first['content']}\n{asked['content']}"}
        with self._lock:
            if size <= self._fits:
                return
            tokens = 0
            with suppress(RejectionError):  # a server that refuses what does not fit drops nothing
                tokens = self._client.ask([instructions, longer, *others, asked]).prompt_tokens
            if tokens == reply.prompt_tokens:
                raise RequestError(
                    f"got an answer from a model that was not shown all the examples, as they do not fit its context. "
                    f"{SHORTEN}, as with OLLAMA_CONTEXT_LENGTH"
                )
            self._fits = 2 * size if tokens > reply.prompt_tokens else size
