"""uvicorn's server, with no access log and a bounded time to stop."""

import asyncio
import socket

import uvicorn
from starlette.types import ASGIApp

from .limits import STOP_SECONDS


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        # A URL may hold a user's text, so there is no access log.
        config = uvicorn.Config(
            app, log_config=None, log_level="warning", access_log=False, timeout_graceful_shutdown=STOP_SECONDS
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """After the timeout uvicorn cancels the requests, but their error replies would wait for their clients too."""
        await super().shutdown(sockets)
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        if self.server_state.tasks:
            await asyncio.wait(self.server_state.tasks, timeout=1)  # they end as soon as they see that
