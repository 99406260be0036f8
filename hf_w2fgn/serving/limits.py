"""What the server refuses to take on."""

from dataclasses import dataclass, field, fields

from ..core.errors import check_count

KEY_VARIABLE = "W2FGN_API_KEY"
BODY_SECONDS = 60  # for a request's body to arrive
STOP_SECONDS = 20  # for the requests in flight after SIGTERM; Kubernetes kills a process after 30
MAX_WINDOW_SIZE = 512  # words; all other requests wait for a window, and a whole grid grows with the square
MAX_DELIMITER = 16  # characters; it is repeated for every word, so a long one would multiply the body


class TooLarge(Exception):
    """A request passes a limit. The message quotes nothing of it."""


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int = field(default=5_000_000, metadata={"help": "the most bytes in one request"})
    max_texts: int = field(default=10_000, metadata={"help": "the most texts in one request"})
    max_text_length: int = field(default=1_000_000, metadata={"help": "the most characters in one text"})
    max_tokens: int = field(default=1_000_000, metadata={"help": "the most subword tokens in a request's windows"})
    max_queue: int = field(default=128, metadata={"help": "the most requests that wait or run at one time"})

    def __post_init__(self) -> None:
        for option in fields(self):
            check_count(option.name, getattr(self, option.name))

    def check(self, name: str, amount: int) -> None:
        if amount > (limit := getattr(self, name)):
            meaning = next(option.metadata["help"] for option in fields(self) if option.name == name)
            raise TooLarge(f"The request passes the server's --{name} of {limit}, {meaning}. Send less at a time.")
