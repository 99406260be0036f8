"""What the server refuses to take on."""

from dataclasses import dataclass, field, fields

from ..core.errors import check_count

KEY_VARIABLE = "W2FGN_API_KEY"
BODY_SECONDS = 60  # for a request's body to arrive
MAX_DELIMITER = 16  # characters; it is repeated for every word, so a long one would multiply the body


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int = field(default=5_000_000, metadata={"help": "the largest request"})
    max_texts: int = field(default=10_000, metadata={"help": "the most texts in one request"})
    max_queue: int = field(default=128, metadata={"help": "the most requests that wait or run at one time"})

    def __post_init__(self) -> None:
        for own in fields(self):
            check_count(own.name, getattr(self, own.name))
