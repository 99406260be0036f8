"""Running the server."""

import ipaddress
import logging
import os
import re
import signal
import socket
import threading
from dataclasses import fields
from typing import Any

from ..core.decoding_options import read_switch
from ..core.errors import InputError
from .limits import KEY_VARIABLE, Limits

logger = logging.getLogger(__name__)

HOST, PORT = "127.0.0.1", 8000


def serve(
    model: str | os.PathLike[str], *, host: str = HOST, port: int = PORT, allow_no_key: bool = False, **options: Any
) -> None:
    """Serve a checkpoint or an export until SIGTERM or Ctrl+C. `W2FGN_API_KEY`, if it is set, is the API key.

    A `host` other than loopback needs that key, or else `allow_no_key`.

    The options are the limits, such as `max_texts`; `device`, `dtype`, `batch_size` and `quantize`; the term lists,
    such as `terms` and `link`; and defaults for the pipeline's options, such as `threshold`.
    """
    try:
        from .app import create_app
        from .http_server import HttpServer
    except ModuleNotFoundError as error:
        fix = "In a clone of hf_w2fgn, run: pip install '.[serve]'"
        raise InputError(f"The server needs {error.name}. {fix}") from None
    from .model import Model

    limits = Limits(**{limit.name: options.pop(limit.name) for limit in fields(Limits) if limit.name in options})
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    if key and not re.fullmatch("[!-~]+", key):
        raise InputError(f"{KEY_VARIABLE} must be ASCII letters, digits and punctuation, since it goes in a header.")
    with _listen(host, port, may_expose=read_switch("allow_no_key", allow_no_key) or bool(key)) as listener:
        address, port = listener.getsockname()[:2]
        server = HttpServer(create_app(Model.load(model, **options), key, limits))
        logger.info("Serving %s at http://%s:%d", model, f"[{address}]" if ":" in address else address, port)
        if threading.current_thread() is not threading.main_thread():
            return server.run([listener])
        # After a clean stop uvicorn raises the signal again, which would kill the process.
        previous = signal.signal(signal.SIGTERM, server.handle_exit)
        try:
            server.run([listener])
        finally:
            signal.signal(signal.SIGTERM, previous)


def _listen(host: str, port: int, *, may_expose: bool) -> socket.socket:
    """Before the model loads, so that a port in use is refused at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host or None, 0, family, flags=socket.AI_PASSIVE)[0][4]
        if not may_expose and not ipaddress.ip_address(address[0]).is_loopback:
            raise InputError(
                f"With no API key, anyone who can reach {address[0]} could use this server. "
                f"Set {KEY_VARIABLE} to a key, or pass --allow_no_key."
            )
        listener = socket.create_server((address[0], port, *address[2:]), family=family)
    except (OSError, OverflowError, TypeError, UnicodeError) as error:
        raise InputError(f"Cannot listen on {host} at port {port}: {error}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's body waits for an acknowledgement
    return listener
