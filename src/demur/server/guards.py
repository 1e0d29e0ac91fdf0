"""Who may ask, and how much. All of it is decided before a request's body is read."""

import asyncio
import hashlib
import hmac
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demur.server.settings import Settings, as_address, is_loopback

PAGES = ("/", "/review", "/docs")
SMALL_BODY_BYTES = 4 * 2**20  # for everything but uploads
POLICY_VIOLATION = 1008
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; media-src 'self' blob:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Otherwise the browser's cache would keep what the server does not.
    "Cache-Control": "no-store",
}


def refusal(status: int, reason: str) -> Response:
    """Every failure has the keys of a failed analysis."""
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    return JSONResponse({"status": "error", "reason": reason}, status, headers)


class Gate:
    """Checks Host, Origin and the token, for WebSockets too."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings = app, settings
        # Cookies are shared between ports, so this one is not the token, and has its own name.
        digest = hashlib.sha256(f"demur cookie {settings.token}".encode()).hexdigest()
        self.cookie_name, self.cookie = f"demur-{digest[:8]}", digest[8:]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        response = self._turn_away(HTTPConnection(scope))
        if response and scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": POLICY_VIOLATION})
        return await (response or self.app)(scope, receive, send_guarded)

    def _turn_away(self, request: HTTPConnection) -> Response | None:
        if not self._knows_host(request.headers.get("host", "")):
            return refusal(403, "the server does not go by this name; see --allow-host")
        if not self._trusts_sender(request):
            return refusal(403, "another site may not use this server; see --allow-origin")
        path, token = request.scope["path"], self.settings.token
        preflight = request.scope.get("method") == "OPTIONS"
        if token is None or path == "/healthz" or preflight:
            return None
        # A browser can set no header on a link or on a WebSocket.
        if _same(request.query_params.get("token", ""), token):
            if request.scope["type"] == "websocket":
                return None
            if path in PAGES:
                response = RedirectResponse(path, 303)
                secure = request.scope["scheme"] == "https"
                response.set_cookie(self.cookie_name, self.cookie, httponly=True, secure=secure)
                return response
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if (scheme.lower() == "bearer" and _same(bearer, token)) or _same(
            request.cookies.get(self.cookie_name, ""), self.cookie
        ):
            return None
        return refusal(401, "send the token as a Bearer header, or open /?token=TOKEN")

    def _knows_host(self, header: str) -> bool:
        """A site can point its own name at this machine, but cannot make that name ours."""
        try:
            name = urlsplit(f"//{header}").hostname
        except ValueError:
            return False
        if not name or "@" in header or "/" in header:
            return False
        exposed = not is_loopback(self.settings.host)
        return is_loopback(name) or name in self.settings.names or exposed & bool(as_address(name))

    def _trusts_sender(self, request: HTTPConnection) -> bool:
        headers = request.headers
        if origin := headers.get("origin"):
            own = [f"{scheme}://{headers['host']}".lower() for scheme in ("http", "https")]
            return origin.lower() in own or origin in self.settings.origins
        # Images, scripts and players name no origin. Only a link to a page may come from outside.
        link = headers.get("sec-fetch-dest") == "document" and request.scope["path"] in PAGES
        return link or headers.get("sec-fetch-site", "none") in {"none", "same-origin"}


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


class Limiter:
    """Bounds the size of each body, and how many uploads (all of them POSTs) are in hand."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings = app, settings
        self.in_hand = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        settings, headers = self.settings, HTTPConnection(scope).headers
        upload = scope["method"] == "POST"
        # Only multipart bodies go to disk as they arrive; any other would be held in memory.
        spooled = upload and headers.get("content-type", "").startswith("multipart/form-data")
        limit = settings.max_bytes if spooled else min(settings.max_bytes, SMALL_BODY_BYTES)
        too_large = f"the request is over the limit of {limit / 10**6:g} MB"
        if int(headers.get("content-length", 0)) > limit:
            return await refusal(413, too_large)(scope, receive, send)
        if upload and self.in_hand >= settings.max_queue:
            busy = f"{settings.max_queue} requests are already waiting; try again shortly"
            return await refusal(429, busy)(scope, receive, send)

        received, more = 0, upload

        async def receive_counted() -> Message:
            nonlocal received, more
            try:
                async with asyncio.timeout(settings.idle_seconds if more else None):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the upload stalled") from None
            received += len(message.get("body", b""))
            more = message.get("more_body", False)
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        self.in_hand += upload
        try:
            return await self.app(scope, receive_counted, send)
        finally:
            self.in_hand -= upload
