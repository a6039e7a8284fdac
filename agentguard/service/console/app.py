"""The console as an app: its page, signing in, and the routes that need a signed-in person."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from agentguard.actuation.snapshots import Trash
from agentguard.evidence import Store
from agentguard.service import wire
from agentguard.service.access import CONSOLE, reviewer_of
from agentguard.service.approvals import add_remembered
from agentguard.service.console.activity import add_activity
from agentguard.service.console.calls import add_calls
from agentguard.service.console.sessions import TTL, Halves, Sessions
from agentguard.service.console.shield import Shield
from agentguard.service.console.undo import add_undo
from agentguard.service.reviewers import PREFIX

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class SignIn(BaseModel):
    secret: str


def create_console(
    store: Store, sessions: Sessions, *, trash: Trash | None = None, watching: bool = False
) -> FastAPI:
    """With `trash`, a reviewer may undo what agents did to the files of this machine."""
    app = FastAPI(openapi_url=None, exception_handlers=wire.HANDLERS)
    app.add_middleware(Shield)

    def signed_in(request: Request) -> None:
        if (name := sessions.name(_halves(request))) is None:
            raise HTTPException(401, "Sign in to go on.")
        request.scope["agentguard.reviewer"] = name

    @app.post("/api/session")
    def sign_in(body: SignIn, request: Request, response: Response) -> dict[str, str]:
        if (halves := sessions.open(body.secret.strip())) is None:
            raise HTTPException(401, f"That key is not valid. A reviewer's key starts with {PREFIX}.")
        secure = request.headers.get("origin", request.url.scheme).startswith("https")
        # With no path, the cookie's is this route's folder, wherever a proxy has put it.
        response.set_cookie(
            _cookie(request), halves.cookie, TTL, path=None, secure=secure, httponly=True, samesite="strict"
        )
        return {"half": halves.page}

    api = APIRouter(prefix="/api", dependencies=[Depends(signed_in)])

    @api.get("/session")
    def session(request: Request) -> dict[str, Any]:
        return {"name": reviewer_of(request), "undo": trash is not None, "watching": watching}

    @api.delete("/session", status_code=204)
    def sign_out(request: Request, response: Response) -> None:
        sessions.close(_halves(request))
        response.set_cookie(_cookie(request), "", 0, path=None)

    add_calls(api, store)
    add_activity(api, store)
    add_remembered(api, store, "/remembered", "console")
    if trash:
        add_undo(api, trash)
    app.include_router(api)
    _add_files(app)
    return app


def mount(app: FastAPI, console: FastAPI) -> None:
    async def to_console(_: Request) -> Response:
        return RedirectResponse(f".{CONSOLE}/")  # relative, so that it holds behind a proxy

    for path in ("/", CONSOLE):
        app.add_route(path, to_console, include_in_schema=False)
    app.mount(CONSOLE, console)


def standalone(console: FastAPI) -> FastAPI:
    """The console at its usual path, with nothing beside it."""
    mount(app := FastAPI(openapi_url=None), console)
    return app


def _add_files(app: FastAPI) -> None:
    """They are read once, so that nothing written to the disk later can become part of the page."""
    found = (path for path in (Path(__file__).parent / "static").iterdir() if path.suffix in _TYPES)
    files = {path.name: (path.read_bytes(), _TYPES[path.suffix]) for path in found}

    @app.api_route("/{name:path}", methods=["GET", "HEAD"], include_in_schema=False)
    async def file(name: str) -> Response:
        if (file := files.get(name or "index.html")) is None:
            raise HTTPException(404, "There is no such page.")
        return Response(file[0], media_type=file[1])


def _halves(request: Request) -> Halves:
    return Halves(request.cookies.get(_cookie(request), ""), request.headers.get("x-session", ""))


def _cookie(request: Request) -> str:
    """Cookies are shared by a host's ports, and two consoles must not sign each other out."""
    return f"agentguard{request.url.port or ''}"
