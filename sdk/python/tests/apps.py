"""The applications that sdk/test/apps_test.go describes and calls. Each function makes one."""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any, TypeVar
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from weir import AsyncClient, Client, asgi, credential, wsgi

C = TypeVar("C", Client, AsyncClient)
Request = TypeVar("Request")


def paths(kind: type[C], header: Callable[[Request, str], str | None]) -> dict[str, dict[str, Any]]:
    """Return the middleware's arguments for each path."""

    def connect(addrs: str = os.environ["NODES"], timeout: float = 30, exactly_once: bool = False) -> C:
        return kind(
            addrs.split(","), token=os.environ["TOKEN"], timeout=timeout, on_failure="deny", exactly_once=exactly_once
        )

    def checks(request: Request) -> object:
        return json.loads(header(request, "x-checks") or "[]")

    def key(request: Request) -> str:
        return credential(header(request, "x-api-key"))

    client = connect()
    return {
        "/routes": {"client": client},
        "/key": {"client": client, "policy": "two", "key": key, "ietf_headers": True, "named_headers": True},
        "/checks": {"client": client, "checks": checks},
        "/once": {"client": connect(exactly_once=True), "checks": checks},
        "/down": {"client": connect(os.environ["DEAD"], timeout=0.1), "policy": "two"},
    }


def fastapi_app() -> asgi.App:
    import fastapi
    from starlette.datastructures import Headers

    def header(scope: asgi.Scope, name: str) -> str | None:
        return Headers(scope=scope).get(name)

    async def stream() -> AsyncIterator[str]:
        while True:
            yield "more\n"
            await asyncio.sleep(0.05)

    async def respond(request: fastapi.Request, do: str = "") -> fastapi.Response:
        if do == "fail":
            raise RuntimeError("the handler failed, as it was asked to")
        if do == "settle":
            await arguments["/checks"]["client"].settle(request.scope["weir.ticket"], costs={"tokens": 200})
        return fastapi.responses.StreamingResponse(stream()) if do == "stream" else fastapi.Response("ok")

    arguments, apps = paths(AsyncClient, header), {}
    for path in arguments:
        apps[path] = fastapi.FastAPI()
        apps[path].add_api_route(path, respond, methods=["GET", "OPTIONS"])
        apps[path].add_middleware(asgi.Limiter, **arguments[path])

    async def by_path(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        await apps[scope.get("path", "/routes")](scope, receive, send)

    return by_path


def limited(app: WSGIApplication) -> WSGIApplication:
    def header(environ: WSGIEnvironment, name: str) -> str | None:
        return environ.get("HTTP_" + name.upper().replace("-", "_"))

    apps = {path: wsgi.Limiter(app, **arguments) for path, arguments in paths(Client, header).items()}

    def by_path(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ["test.client"] = apps["/checks"].client
        return apps[environ["PATH_INFO"]](environ, start_response)

    return by_path


def body(action: str | None, environ: WSGIEnvironment) -> Iterator[str]:
    def stream() -> Iterator[str]:
        while True:
            yield "more\n"
            time.sleep(0.05)

    if action == "fail":
        raise RuntimeError("the handler failed, as it was asked to")
    if action == "settle":
        environ["test.client"].settle(environ["weir.ticket"], costs={"tokens": 200})
    return stream() if action == "stream" else iter(["ok"])


def flask_app() -> WSGIApplication:
    import flask

    app = flask.Flask(__name__)
    app.add_url_rule("/<_>", "any", lambda _: body(flask.request.args.get("do"), flask.request.environ))
    app.wsgi_app = limited(app.wsgi_app)  # type: ignore[assignment]
    return app


urlpatterns = []


def django_app() -> WSGIApplication:
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.http import StreamingHttpResponse
    from django.urls import re_path

    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
    urlpatterns.append(re_path("", lambda request: StreamingHttpResponse(body(request.GET.get("do"), request.META))))
    return limited(get_wsgi_application())
