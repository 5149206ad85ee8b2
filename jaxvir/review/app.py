"""The addresses that the page uses. Each only decodes, calls and encodes."""

import mimetypes
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from flask import Blueprint, Flask, Response, abort, request, send_from_directory
from werkzeug.exceptions import HTTPException

from jaxvir.core.errors import JaxvirError
from jaxvir.formats.display import encodable
from jaxvir.review.gallery import Query
from jaxvir.review.guards import REPORT_POLICY, Gate
from jaxvir.review.jobs import Kind, explained
from jaxvir.review.operations import Operation, Place
from jaxvir.review.pictures import Square
from jaxvir.review.session import NoSuchImageError, Session

Content = TypeVar("Content")

_STATIC = Path(__file__).with_name("static")
_MOST_BYTES = 50_000_000  # in a request
_LARGEST_SQUARE = 2**16


def _json(content: Any) -> Response:
    return Response(msgspec.json.encode(content), mimetype="application/json")


def _jpeg(content: bytes | None) -> Response:
    """A picture's address changes with its file, so a browser may keep it."""
    return Response(content or abort(404), mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})


def _sent(kind: type[Content]) -> Content:
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except msgspec.DecodeError as error:
        abort(400, f"The request is not as it should be: {error}.")


def _failure(error: Exception) -> Response:
    """Always as plain text, since it may quote a name."""
    if isinstance(error, HTTPException):
        return Response(error.description, error.code, mimetype="text/plain")
    status = 404 if isinstance(error, NoSuchImageError) else 409 if isinstance(error, JaxvirError) else 500
    return Response(encodable(explained(error)), status, mimetype="text/plain")


def _routes(session: Session) -> Blueprint:
    routes = Blueprint("review", __name__, static_folder=_STATIC)

    @routes.get("/")
    def page() -> Response:
        session.list_images()
        return send_from_directory(_STATIC, "index.html")

    @routes.get("/state")
    def state() -> Response:
        return _json(session.state(request.args.get("since", 0, int), request.args.get("image", None, int)))

    @routes.post("/images/<int:number>/open")
    def open_image(number: int) -> Response:
        session.open(number)
        return _json({})

    @routes.get("/images/<int:number>/marks")
    def marks_of(number: int) -> Response:
        return _json(session.marks_of(number, request.args.get("since", 0, int)))

    @routes.get("/images/<int:number>/<_state>/tiles/<int:halvings>/<int:column>/<int:row>.jpg")
    def tile(number: int, _state: str, halvings: int, column: int, row: int) -> Response:
        return _jpeg(session.image(number).picture().tile(halvings, column, row))

    @routes.get(
        "/images/<int:number>/<_state>/close-ups/<int(signed=True):left>/<int(signed=True):top>"
        f"/<int(min=1, max={_LARGEST_SQUARE}):side>.jpg"
    )
    def close_up(number: int, _state: str, left: int, top: int, side: int) -> Response:
        return _jpeg(session.image(number).picture().close_up(Square(left, top, side)))

    @routes.post("/marks")
    def marks_at() -> Response:
        return _json(session.marks_at(_sent(list[Place])))

    @routes.post("/gallery")
    def gallery() -> Response:
        return _json(session.gallery(_sent(Query)))

    @routes.post("/change")
    def change() -> Response:
        session.perform(_sent(Operation))
        return _json({})

    @routes.post("/<any(undo, redo):direction>")
    def retrace(direction: str) -> Response:
        return _json(session.retrace(forwards=direction == "redo"))

    @routes.post("/jobs/<any(teach, report):kind>")
    def start_job(kind: Kind) -> Response:
        session.start_job(kind)
        return _json({})

    @routes.get("/report/<path:link>")
    def report_page(link: str) -> Response:
        content = session.report_page(link) or abort(404)
        return Response(content, mimetype="text/html", headers={"Content-Security-Policy": REPORT_POLICY})

    return routes


def make_app(session: Session, gate: Gate) -> Flask:
    for kind, suffix in (("text/javascript", ".js"), ("text/css", ".css"), ("image/svg+xml", ".svg")):
        mimetypes.add_type(kind, suffix)  # Windows' registry may say otherwise, and a browser then refuses the file
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _MOST_BYTES
    gate.guard(app)
    app.register_blueprint(_routes(session), url_prefix=f"/{gate.token}")
    app.register_error_handler(Exception, _failure)
    return app
