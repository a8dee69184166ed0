"""Calls a running node's HTTP API. The token goes to that one URL, and after no redirect.

An outbound proxy is used only for HTTPS, where it cannot read the token.
"""

import http.client
import ipaddress
import json
import os
import socket
from contextlib import closing
from typing import Any
from urllib.parse import quote, urlsplit

from federation.client.authorities import ca_bundle, trusting
from federation.client.proxies import Proxies
from federation.core import names
from federation.core.errors import Code, TidingsError
from node.errors import NodeCode

_SECONDS = 300


class Remote:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = names.parse_url(url)
        if not token or not (token := token.strip()).isascii() or not token.isprintable():
            raise TidingsError(
                NodeCode.TOKEN_UNKNOWN, f"{self.url} needs a token in TIDINGS_TOKEN, and that is empty or is not one."
            )
        self.token = token
        self.alarms: list[dict[str, Any]] = []

    def call(self, operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
        path = f"{urlsplit(self.url).path}/v1/operations/{quote(operation, safe='')}"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            with closing(self._connect()) as connection:
                connection.request("POST", path, json.dumps(arguments, default=os.fspath).encode(), headers)
                response = connection.getresponse()
                status, body = response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "strerror", None) or str(error)
            raise TidingsError(Code.UNREACHABLE, f"The node at {self.url} did not answer: {reason}.") from None
        try:
            answer = json.loads(body)
        except (ValueError, RecursionError):
            answer = None
        match status, answer:
            case 200, dict():
                self.alarms = answer.get("alarms", [])
                return answer
            case _, {"error": {"code": str(code), "message": str(message)}}:
                raise TidingsError(code, message)
        raise TidingsError(Code.RESPONSE_INVALID, f"{self.url} answered HTTP {status}, and not as a Tidings node does.")

    def _connect_securely(self, place: str) -> http.client.HTTPSConnection:
        context = trusting(None, None, ca_bundle())
        if not (proxy := Proxies().for_url(self.url)):
            return http.client.HTTPSConnection(place, timeout=_SECONDS, context=context)
        if proxy.scheme != "http":
            raise TidingsError(Code.UNREACHABLE, f"A node is called only through an http:// proxy, and not {proxy}.")
        connection = http.client.HTTPSConnection(proxy.host, proxy.port, timeout=_SECONDS, context=context)
        connection.set_tunnel(place, headers=proxy.headers)
        return connection

    def _connect(self) -> http.client.HTTPConnection:
        parts = urlsplit(self.url)
        if parts.scheme == "https":
            return self._connect_securely(parts.netloc)
        port = parts.port or 80
        addresses = [str(each[4][0]) for each in socket.getaddrinfo(parts.hostname, port, type=socket.SOCK_STREAM)]
        if any(ipaddress.ip_address(each).is_global for each in addresses):
            raise TidingsError(
                Code.ADDRESS_REFUSED, f"{parts.hostname} is at a public address, so its URL must use https."
            )
        # One of the very addresses that were judged. IPv4 first, since that is where a node listens by default.
        return http.client.HTTPConnection(min(addresses, key=lambda each: ":" in each), port, timeout=_SECONDS)
