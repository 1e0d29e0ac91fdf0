"""Put the routes, the pages and the guards together, and listen."""

import logging
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException as AnyHTTPException

from demur import __version__
from demur.errors import DemurError, InputError, LimitError
from demur.inputs.files import MANIFEST_SUFFIXES
from demur.inputs.utterances import MAX_TABLE_MEGABYTES
from demur.models.base import Model
from demur.outputs.report.pages import assets, make_templates
from demur.server import analyzing, exporting, listing, reviewing, streaming
from demur.server.database import NotSavedError
from demur.server.engine import Engine, TheEngine, running_engine
from demur.server.guards import Gate, Limiter, refusal
from demur.server.settings import Settings, as_address
from demur.server.store import Store

log = logging.getLogger(__name__)

HERE = Path(__file__).parent
TEMPLATES = make_templates(HERE / "templates")
LARGEST_MESSAGE_BYTES = 2**20
SHUTDOWN_SECONDS = 5

pages = APIRouter(include_in_schema=False)


def _page(name: str, title: str, engine: Engine, **values: Any) -> Response:
    shared = {"root": "/", "title": title, "settings": engine.settings}
    return HTMLResponse(TEMPLATES.get_template(name).render(shared | values))


@pages.get("/")
def analyze_page(engine: TheEngine) -> Response:
    tables = {"suffixes": sorted(MANIFEST_SUFFIXES), "bytes": MAX_TABLE_MEGABYTES * 10**6}
    return _page("analyze.html", "Analyse", engine, tables=tables)


@pages.get("/review")
def review_page(engine: TheEngine) -> Response:
    return _page("review.html", "Review", engine)


@pages.get("/docs")
def docs_page(request: Request, engine: TheEngine) -> Response:
    """FastAPI's own page would fetch its scripts from the internet."""
    return _page("docs.html", "API", engine, schema=request.app.openapi())


@pages.get("/assets/{name}")
def asset(name: str) -> Response:
    own = {path.name: path for path in (HERE / "static").iterdir()}
    if name not in own and name not in assets():
        raise HTTPException(404, "no such file")
    text = assets().get(name) or own[name].read_text("utf-8")
    return Response(text, media_type="text/css" if name.endswith(".css") else "text/javascript")


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        return refusal(422, "; ".join(problems))
    if isinstance(error, AnyHTTPException):
        # Starlette reports a text field that is too large as a malformed form.
        if "exceeded maximum size" in error.detail:
            return refusal(413, "the text is over the limit of 1 MB")
        return refusal(error.status_code, error.detail)
    if isinstance(error, InputError):
        return refusal(413 if isinstance(error, LimitError) else 422, str(error))
    return refusal(404 if isinstance(error, NotSavedError) else 500, str(error))


def create_app(engine: Engine) -> FastAPI:
    settings = engine.settings
    app = FastAPI(
        title="Demur",
        summary="Find ambivalence and hesitancy (A/H) in recorded answers.",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        form_limits={"max_fields": 20, "max_files": 4},  # each may hold 1 MB of memory
        # Newer versions would hand requests and errors to OpenTelemetry, where that is set up.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.engine = engine
    for routes in (analyzing, listing, exporting, streaming, reviewing):
        app.include_router(routes.router)
    app.include_router(pages)
    for kind in (DemurError, OSError, AnyHTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    # The last one added is the first to see a request.
    app.add_middleware(Limiter, settings)
    if settings.origins:
        everything = {"allow_methods": ["*"], "allow_headers": ["*"]}
        app.add_middleware(CORSMiddleware, allow_origins=settings.origins, **everything)  # type: ignore[arg-type]
    app.add_middleware(Gate, settings)
    return app


def configure(engine: Engine) -> uvicorn.Config:
    return uvicorn.Config(
        create_app(engine),
        # A log of requests would hold coders' names, questions and tokens.
        access_log=False,
        log_level="warning",
        server_header=False,
        ws_max_size=LARGEST_MESSAGE_BYTES,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )


def serve(model: Model, settings: Settings) -> None:
    """Listen until interrupted."""
    Store(settings.store).answers()  # one that cannot be opened should stop us now
    with bind(settings) as listener, running_engine(model, settings) as engine:
        listener.listen()
        host, port = listener.getsockname()[:2]
        address = as_address(host)
        name = "localhost" if address and address.is_unspecified else host
        url = f"http://{f'[{name}]' if ':' in name else name}:{port}"
        log.info("Demur is at %s%s", url, "/?token=YOUR_TOKEN" if settings.token else "")
        # Uvicorn raises the signal again once it has stopped; the uploads must be removed first.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(configure(engine)).run([listener])


def bind(settings: Settings) -> socket.socket:
    """Bound before the models load, so that a port in use is known at once."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    if os.name == "posix":
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        raise InputError(
            f"cannot listen on {settings.host}, port {settings.port} ({error.strerror}); "
            "choose another --port or --host"
        ) from error
    return listener
