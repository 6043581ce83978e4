"""A client of the Weir rate limiter. The middleware is in weir.asgi and weir.wsgi."""

from ._async import AsyncClient
from ._commands import Check, Limit
from ._errors import WeirError
from ._result import Result
from ._sync import Client
from ._visit import credential

__all__ = ["AsyncClient", "Check", "Client", "Limit", "Result", "WeirError", "credential"]
