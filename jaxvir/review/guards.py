"""Who may talk to the server, and what its pages may do."""

import re
import secrets

from flask import Flask, Response, abort, redirect, request
from werkzeug.wrappers import Response as AnyResponse

# Any port, since an SSH tunnel may give it another. Any other name could be a stranger's, pointed at this machine.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)

_VIEWERS_STYLE = "'sha256-9xTiqzfwFaL2SGb1rmr8gysEwVVjIvqWAgmZgqFqpEE='"  # the one rule that OpenSeadragon adds
PAGE_POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' {_VIEWERS_STYLE}; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# A report carries its own scripts and pictures. In a sandbox, it has no more say here than any other site.
REPORT_POLICY = (
    "sandbox allow-scripts allow-modals allow-downloads; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data: blob:; frame-src 'self'; base-uri 'none'; form-action 'none'"
)
_HEADERS = {
    "Content-Security-Policy": PAGE_POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
}
_NO_TOKEN = "Open the whole address that jaxvir review printed. It is new each time that the command starts."


class Gate:
    """The token is the first part of every path. A cookie would also be sent to other servers on this machine."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(18)
        self._tickets: set[str] = set()

    def ticket(self) -> str:
        """Good for one visit. A browser is started with this, since other users can read its command line."""
        self._tickets.add(ticket := secrets.token_urlsafe(18))
        return ticket

    def guard(self, app: Flask) -> None:
        app.before_request(self._admit)
        app.after_request(_with_headers)

    def _admit(self) -> AnyResponse | None:
        host = request.headers.get("Host", "")
        if not _LOOPBACK_HOST.fullmatch(host):
            abort(403, "Open this page as 127.0.0.1 or localhost.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "Other sites may not use this page.")
        given = request.path.split("/")[1]
        if given in self._tickets:
            self._tickets.discard(given)
            return redirect(f"/{self.token}/")
        if not secrets.compare_digest(given.encode(), self.token.encode()):
            abort(403, _NO_TOKEN)
        return None


def _with_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response
