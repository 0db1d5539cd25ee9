"""The page's HTTP interface: its static files, and JSON under /api/."""

import json
import os
import secrets
from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Any

import bottle
from bottle import request, response

from rankeye import bundle
from rankeye_models.gallery.origins import Origin
from rankeye_tools.terminal import describe
from rankeye_tools.web.access import LOGIN_SECONDS, Access, Refused, WebSettings
from rankeye_tools.web.data_folder import PHOTOS, checked_name
from rankeye_tools.web.editor import REMOVAL_MINUTES, Editor
from rankeye_tools.web.live import Aim, Enrolment, LiveView
from rankeye_tools.web.recorder import Recorder
from rankeye_tools.web.visit_log import MAX_GROUP, PAGE

STATIC = os.path.join(os.path.dirname(__file__), "static")
MAX_UPLOAD = 25_000_000  # bytes in one request
MAX_PHOTOS = 30  # in one request
TYPE_OF_SUFFIX = {".png": "image/png", ".jpg": "image/jpeg"}  # of the pictures that we keep
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # a face must not stay in a phone's cache
}

Json = dict[str, Any]


class Api:
    def __init__(
        self,
        settings: WebSettings,
        access: Access,
        live: LiveView,
        aim: Aim,
        editor: Editor,
        recorder: Recorder,
    ) -> None:
        self.settings, self.access, self.live, self.aim = settings, access, live, aim
        self.editor, self.recorder, self.folder, self.log = editor, recorder, editor.folder, editor.folder.log
        self._run = secrets.token_hex(4)  # tells a browser that we have restarted
        routes: dict[str, Callable[..., Any]] = {
            "GET /": lambda: self.static("index.html"),
            "GET /static/<name>": self.static,
            "POST /api/login": self.log_in,
            "POST /api/logout": self.log_out,
            "GET /api/overview": self.overview,
            "GET /api/status": self.status,
            "GET /api/live": lambda: self.live.describe(int(_number("after", -1))) | self.status(),
            "POST /api/settings": self.change_settings,
            "POST /api/enrolment": self.start_enrolment,
            "GET /api/enrolment/<number:int>": self.enrolment_picture,
            "POST /api/enrolment/cancel": self.cancel_enrolment,
            "POST /api/enrolment/save": self.save_enrolment,
            "POST /api/photos": self.upload,
            "GET /api/visits": self.visits,
            "GET /api/strangers": lambda: {"groups": self.log.strangers(*_period())},
            "GET /api/visits/<visit:int>/snapshot": self.snapshot,
            "POST /api/visits/teach": lambda: self.change(
                "teach", visits=_visits(), name=_field("name", str | None)
            ),
            "POST /api/visits/delete": lambda: self.change("delete_visits", visits=_visits()),
            "GET /api/people": self.people,
            "GET /api/picture": self.picture,
            "POST /api/people/rename": lambda: self.change(
                "rename", name=_field("name", str), to=_field("to", str)
            ),
            "POST /api/people/remove": lambda: self.change("remove_person", name=_field("name", str)),
            "POST /api/views/remove": lambda: self.change(
                "remove_view", name=_field("name", str | None), origin=_field("origin", str)
            ),
            "POST /api/strictness": lambda: self.change(
                "set_strictness", false_accepts=_field("false_accepts", float)
            ),
            "POST /api/undo": lambda: self.editor.undo(_field("change", str)),
        }
        self.app = bottle.Bottle()
        self.app.default_error_handler = _error_page
        for route, handler in routes.items():
            method, path = route.split()
            self.app.route(path, method, self._guarded(handler))

    def _guarded(self, handler: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(handler)
        def guarded(**parts: Any) -> Any:
            response.headers.update(HEADERS)
            try:
                self.access.check_host(request.headers)
                if request.path.startswith("/api/"):
                    self.access.check_origin(request.method, request.headers)
                    if handler != self.log_in:
                        self.access.check_login(request.get_cookie(self._cookie()))
                return handler(**parts)
            except Refused as error:
                response.status, message = error.status, str(error)
            except (ValueError, OverflowError, OSError) as error:
                response.status, message = 500 if isinstance(error, OSError) else 400, describe(error)
            return {"error": message}

        return guarded

    def static(self, name: str) -> bytes:
        types = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
        if name not in os.listdir(STATIC):
            raise Refused(404, "There is no such file.")
        response.content_type = types[os.path.splitext(name)[1]] + "; charset=utf-8"
        with open(os.path.join(STATIC, name), "rb") as file:
            return file.read()

    def log_in(self) -> Json:
        # Not bottle's remote_addr, which believes a header that anyone can send.
        token = self.access.log_in(_field("password", str), request.environ["REMOTE_ADDR"])
        secure = request.headers.get("Origin", "").startswith("https:")  # behind a proxy that adds TLS
        response.set_cookie(
            self._cookie(), token, max_age=LOGIN_SECONDS, httponly=True, samesite="strict", secure=secure
        )
        return {}

    def log_out(self) -> Json:
        self.access.log_out(request.get_cookie(self._cookie()))
        return {}

    def _cookie(self) -> str:
        """Cookies ignore ports, and one board may serve two cameras."""
        return f"rankeye-{request.environ['SERVER_PORT']}"

    def status(self) -> Json:
        """`version` changes whenever the overview, the people or the visits may have."""
        version = self._run, self.editor.changes, self.recorder.commits, self.live.bundles, self.aim.current()
        return {"state": self.live.state, "problem": self.live.problem, "version": str(version)}

    def overview(self) -> Json:
        model, last = self.live.session.model, self.editor.history[-1:]
        return (
            self.status()
            | self.aim.current()
            | {
                "kind": model.kind,
                "names": sorted(self.editor.contents().people, key=str.casefold),
                "last_change": {"id": last[0].id, "message": last[0].message} if last else None,
                "has_password": self.access.has_password,
                "photos": self.folder.path(PHOTOS),
                "days": self.settings.days,
                "megabytes": self.settings.megabytes,
                "removal_minutes": REMOVAL_MINUTES,
            }
        )

    def change_settings(self) -> Json:
        self.aim.change(_body(), self.live.latest)
        return {}

    def change(self, action: str, pictures: Any = (), **arguments: Any) -> Json:
        if self.live.session.model.kind != "faces":
            raise Refused(400, "The page changes only bundles of faces. Use rankeye add for objects.")
        return self.editor.change(action, arguments | {"anyway": "anyway" in request.query}, pictures)

    def start_enrolment(self) -> Json:
        if self.live.session.model.kind != "faces":
            raise Refused(400, "The page enrols only faces. Use rankeye add for objects.")
        self.live.enrolment = Enrolment(checked_name(_field("name", str)), bundle.read(self.folder.bundle))
        return {}

    def enrolment_picture(self, number: int) -> bytes:
        pictures = self.live.enrolment.pictures if self.live.enrolment else []
        return _picture(pictures[number] if 0 <= number < len(pictures) else None)

    def cancel_enrolment(self) -> Json:
        self.live.enrolment = None
        return {}

    def save_enrolment(self) -> Json:
        enrolment = self.live.enrolment
        if enrolment is None or enrolment.id != _field("id", str):
            raise Refused(409, "That enrolment has ended. Start again.")
        pictures = [(f"view {number}", png) for number, png in enumerate(enrolment.pictures, 1)]
        answer = self.change("enrol", pictures, name=enrolment.name, source="camera")
        if "doubt" not in answer:
            self.live.enrolment = None
        return answer

    def upload(self) -> Json:
        import multipart  # bottle's own parser refuses several small files that together pass 100 kB

        fields, files = multipart.parse_form_data(
            request.environ, strict=True, spool_limit=1 << 14, part_limit=2 * MAX_PHOTOS
        )
        try:
            if not 1 <= len(photos := files.getall("photos")) <= MAX_PHOTOS:
                raise Refused(400, f"Send 1 to {MAX_PHOTOS} photos at a time.")
            pictures = (((photo.filename or "a photo")[:100], photo.raw) for photo in photos)
            return self.change("enrol", pictures, name=fields.get("name", ""), source="upload")
        finally:
            for _, part in files.iterallitems():
                part.close()

    def visits(self) -> Json:
        visits = self.log.list_visits(
            request.query.getunicode("name"), *_period(), int(_number("before", 2**62))
        )
        return {"visits": visits, "more": len(visits) == PAGE}

    def snapshot(self, visit: int) -> bytes:
        row = self.log.visit(visit)
        return _picture(row["snapshot"] if row else None)

    def people(self) -> Json:
        """Those who have left only the bundle are listed too, while they have visits or pictures here."""
        contents, totals = self.editor.contents(), self.log.totals()
        people = []
        for name in sorted({*contents.people, *totals, *self.folder.names()}, key=str.casefold):
            visits, last_seen = totals.get(name, (0, None))
            views = self._views(name, contents.people.get(name, []))
            people.append({"name": name, "views": views, "visits": visits, "last_seen": last_seen})
        return {
            "people": people,
            "refused": self._views(None, contents.refused),
            "false_accepts": contents.false_accepts,
        }

    def _views(self, name: str | None, origins: list[Origin]) -> list[Json]:
        counts = Counter(origin.where for origin in origins)
        times = {origin.where: origin.when for origin in origins}
        views = []
        for where in sorted(counts, key=lambda where: (times[where], where)):
            shown = os.path.splitext(self.folder.picture_of(name, where) or "")[1] in TYPE_OF_SUFFIX
            views.append({"origin": where, "count": counts[where], "when": times[where], "picture": shown})
        return views

    def picture(self) -> bytes:
        path = self.folder.picture_of(request.query.getunicode("name"), request.query.getunicode("file", ""))
        kind = TYPE_OF_SUFFIX.get(os.path.splitext(path or "")[1])
        return _picture(self.folder.read(path) if path and kind else None, kind or "")


def _picture(data: bytes | None, kind: str = "image/png") -> bytes:
    if data is None:
        raise Refused(404, "There is no such picture.")
    response.content_type = kind
    return data


def _body() -> Json:
    if not isinstance(body := request.json, dict):
        raise Refused(400, "The request must be a JSON object.")
    return body


def _field(key: str, kind: Any) -> Any:
    if key not in _body() or not isinstance(value := _body()[key], kind):
        raise Refused(400, f"The request's {key} is missing, or of the wrong type.")
    return value


def _visits() -> list[int]:
    visits: list[int] = _field("visits", list)
    if not 1 <= len(visits) <= MAX_GROUP or not all(type(visit) is int for visit in visits):
        raise Refused(400, f"Give the ids of 1 to {MAX_GROUP} visits.")
    return list(dict.fromkeys(visits))


def _number(key: str, default: float) -> float:
    return float(request.query.get(key, default))


def _period() -> tuple[float, float]:
    return _number("start", 0), _number("end", 1e12)


def _error_page(error: Any) -> str:
    """For the errors that bottle raises, such as for an unknown path. Its own page would quote the URL."""
    response.headers.update(HEADERS)
    response.content_type = "application/json"
    return json.dumps({"error": error.status_line})
