"""Where the server listens, and when that needs a token. It needs none of the serve extra."""

import socket
from ipaddress import ip_address

from taskfit.errors import TaskfitError, first_line

_SHORTEST_TOKEN = 16
_BACKLOG = 1024


def is_loopback(host: str) -> bool:
    """Return whether only this machine can reach `host`."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_token(host: str, token: str | None) -> None:
    """Refuse a weak token, and a missing one where other machines could connect."""
    if token is None:
        if not is_loopback(host):
            raise TaskfitError(
                f"Other machines could reach {host}, so it needs a token. Set TASKFIT_TOKEN to a "
                "long random secret, or leave --host out."
            )
    elif len(token) < _SHORTEST_TOKEN or not token.isascii() or " " in token:
        raise TaskfitError(
            f"Give a token of {_SHORTEST_TOKEN} or more ASCII characters, no spaces."
        )


def listen(host: str, port: int) -> socket.socket:
    """Open the server's socket. Call it before the models load, to report a taken port at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        raise TaskfitError(
            f"Cannot listen on {host}, port {port} ({first_line(error)}). Choose another --port, "
            "or check --host."
        ) from error
    # Else a small answer waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
