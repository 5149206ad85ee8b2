"""The server, which only this machine can reach."""

import errno
import logging
import socket

import waitress

from jaxvir.core.errors import JaxvirError, reason
from jaxvir.review.app import make_app
from jaxvir.review.guards import Gate
from jaxvir.review.session import Session

USUAL_PORT = 8765
_LOOPBACK = "127.0.0.1"
_ANY_FREE_PORT = 0
_THREADS = 12  # a browser opens six connections, and there may be a second tab


def _listening(port: int | None) -> socket.socket:
    """On the port that was asked for or, if none was, on the usual one while that is free."""
    try:
        return socket.create_server((_LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listening(_ANY_FREE_PORT)
        why = "another program has it" if error.errno == errno.EADDRINUSE else error.strerror or reason(error)
        raise JaxvirError(f"Cannot listen on port {port}: {why}. Choose another --port, or leave it out.") from error


class Server:
    def __init__(self, session: Session, port: int | None) -> None:
        self._gate, listener = Gate(), _listening(port)
        self.port: int = listener.getsockname()[1]
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # tiles that wait their turn are no news
        self._server = waitress.create_server(make_app(session, self._gate), sockets=[listener], threads=_THREADS)

    @property
    def address(self) -> str:
        return f"http://{_LOOPBACK}:{self.port}/{self._gate.token}/"

    def address_for_one_visit(self) -> str:
        return f"http://{_LOOPBACK}:{self.port}/{self._gate.ticket()}/"

    def run(self) -> None:
        """Until Ctrl-C. Requests that are under way are finished first."""
        try:
            self._server.run()
        finally:
            self._server.close()
