"""The routes."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from .. import __version__
from ..core.entities import Entity
from ..core.errors import InputError
from ..core.processing_call import Call
from .batcher import Batcher
from .guard import BASIC, BEARER, Guard
from .inference import REFUSALS, Entities, Inference, Setup, Tasks
from .label_studio import Projects
from .limits import Limits
from .model import Model
from .playground import draw_result, playground_page
from .reference import reference_page
from .refusals import Json, explain

LIST_STEP = 64  # texts that get the term lists' matches and codes at a time


def create_app(model: Model, key: str | None, limits: Limits) -> FastAPI:
    batcher, projects = Batcher(model.tagger, limits), Projects(model)
    page = playground_page()
    info = {"version": model.version, "types": model.types, "settings": model.settings, "limits": asdict(limits)}

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with batcher:
            yield

    app = FastAPI(
        title="w2fgn",
        summary="Flat, nested and discontinuous named entities.",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(BEARER), Depends(BASIC)] if key else [],  # for the OpenAPI page; Guard checks the key
        exception_handlers={HTTPException: explain, RequestValidationError: explain},
        telemetry={"logs": False},  # they would hold the messages of exceptions
    )
    app.add_middleware(Guard, key=key, limits=limits)

    async def tag(request: Request, texts: Sequence[Any], call: Call) -> list[Sequence[Entity]]:
        """The body has been read, so the next message can only say that the client has gone."""
        work = batcher.submit(texts, call)
        result, gone = asyncio.wrap_future(work), asyncio.ensure_future(request.receive())
        either: list[asyncio.Future[Any]] = [result, gone]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                raise ClientDisconnect
            found = result.result()
            if not model.lists:  # no step takes long enough to need a thread
                return model.finish(texts, call, found)
            for start in range(0, len(texts), LIST_STEP):
                if gone.done():
                    raise ClientDisconnect
                step = slice(start, start + LIST_STEP)
                found[step] = await run_in_threadpool(model.finish, texts[step], call, found[step])
            return found
        finally:
            work.cancel()
            result.cancel()
            gone.cancel()

    @app.post("/", response_model=Entities | list[Entities], responses=REFUSALS)
    async def find_entities(request: Request, body: Inference) -> Json:
        """A text gives its entities, and a list of texts a list of those."""
        asked = body.read(model, limits)
        results = [[entity.to_dict() for entity in found] for found in await tag(request, asked.texts, asked.call)]
        return Json(results[0] if asked.single else results)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """It needs no key, and does not wait for the model."""
        return {"status": "ok"}

    @app.get("/info")
    async def describe_model() -> dict[str, Any]:
        """The model's version, its entity types, its default settings and the server's limits."""
        return info

    @app.get("/docs", include_in_schema=False)
    async def reference(request: Request) -> HTMLResponse:
        return HTMLResponse(reference_page(app.openapi(), str(request.base_url), needs_key=bool(key)))

    @app.get("/", include_in_schema=False)
    async def playground() -> HTMLResponse:
        return HTMLResponse(page)

    @app.post("/playground", include_in_schema=False)
    async def play(request: Request, body: Inference) -> Json:
        asked = body.read(model, limits)
        if not asked.single or not isinstance(asked.texts[0], str):
            raise InputError("The playground takes one text.")
        (entities,) = await tag(request, asked.texts, asked.call)
        return Json(await run_in_threadpool(draw_result, asked.texts[0], entities, model.types, model.chain.heads))

    @app.post("/setup", tags=["Label Studio"], responses=REFUSALS)
    async def set_up_project(body: Setup) -> Json:
        """Check a project's labelling config. Of the request, only `schema` is read."""
        project = projects.read(body.label_config)
        return Json({"model_version": model.version, "missing_types": project.missing_types})

    @app.post("/predict", tags=["Label Studio"], responses=REFUSALS)
    async def predict_tasks(request: Request, body: Tasks) -> Json:
        """Pre-annotate `tasks` for a `label_config`."""
        project, tasks = projects.read(body.label_config), body.tasks
        found = iter(await tag(request, project.texts(tasks, limits), model.read_options({})))
        return Json({"results": [project.prediction(task, found) | {"model_version": model.version} for task in tasks]})

    @app.post("/webhook", tags=["Label Studio"])
    @app.post("/train", tags=["Label Studio"])
    async def ignore_event() -> dict[str, str]:
        """The server does not train."""
        return {"status": "This server does not train. Export the annotations, and run `w2fgn train`."}

    return app
