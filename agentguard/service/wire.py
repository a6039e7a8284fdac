"""JSON in and out, and errors as statuses. No error quotes a value from the request."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import HTTPException, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from agentguard.actuation.approvals import ApprovalError
from agentguard.conversation.log import to_json
from agentguard.errors import AgentGuardError, InputError
from agentguard.files import Ambiguous, parse_json
from agentguard.service.bodies import ID

Id = Annotated[str, Path(pattern=ID)]


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return to_json(content)


class _Request(Request):
    async def json(self) -> Any:
        """Keeps note of repeated keys, so that arguments with two meanings are blocked."""
        try:
            body = parse_json((await self.body()).decode("utf-8-sig"))
        except (ValueError, RecursionError):
            raise HTTPException(422, "The body is not valid JSON in UTF-8.") from None
        parts = [body, body.get("call"), body.get("context")] if isinstance(body, dict) else []
        if any(isinstance(part, Ambiguous) for part in parts):
            raise HTTPException(422, "The body repeats a key.")
        return body


class Route(APIRoute):
    """Reads JSON bodies with our own parser."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def strictly(request: Request) -> Response:
            return await handle(_Request(request.scope, request.receive))

        return strictly


async def _invalid(request: Request, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors()[:10]]
    if isinstance(error.body, bytes):
        problems = ["Send the body with `Content-Type: application/json`."]
    return Json({"detail": " ".join(problems)}, 422)


async def _refused(request: Request, error: Exception) -> Response:
    status = 422 if isinstance(error, InputError) else 409 if isinstance(error, ApprovalError) else 503
    return Json({"detail": str(error)}, status)


HANDLERS: dict[Any, Any] = {RequestValidationError: _invalid, AgentGuardError: _refused}
