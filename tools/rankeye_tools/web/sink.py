"""The sink that serves the page for as long as its session runs."""

import logging
import os
import socket
import threading
from contextlib import ExitStack, suppress
from importlib.util import find_spec

from waitress import wasyncore
from waitress.server import create_server

from rankeye import Recognizer
from rankeye.bundle import FilePath
from rankeye_sensor import SourceError
from rankeye_tools.service.session import Observation, Session, Sink, Snapshot
from rankeye_tools.service.visits import Event, Visit
from rankeye_tools.terminal import complain
from rankeye_tools.web.access import Access, WebSettings
from rankeye_tools.web.app import MAX_UPLOAD, Api
from rankeye_tools.web.data_folder import DataFolder
from rankeye_tools.web.editor import Editor, create_empty_bundle
from rankeye_tools.web.live import Aim, LiveView
from rankeye_tools.web.recorder import Recorder
from rankeye_tools.web.whereabouts import note_folder

# A thread makes a whole answer at once, and waitress sends it. So a browser that stalls holds no thread.
THREADS = 4
MAX_CONNECTIONS = 64
IDLE_SECONDS = 15  # after which a silent connection is closed


class WebSink(Sink):
    """Serves the page for the bundle at `bundle`. If there is none yet, it writes one that knows nobody.

    The page is at `url` once the session runs. After a file or folder has ended, the session goes on serving
    it until it is stopped.
    """

    def __init__(self, bundle: FilePath, settings: WebSettings | None = None) -> None:
        self.bundle, self.settings = os.fspath(bundle), settings or WebSettings()
        self.url = ""
        self._access = Access(self.settings)
        # Each is imported only when it is needed, which is too late to say that it is missing.
        for module in "numpy", "PIL", "multipart":
            if not find_spec(module):
                raise ValueError(
                    f'--web needs the web extra ({module} is missing); run: pip install "rankeye[web]"'
                )
        if not os.path.lexists(self.bundle):
            create_empty_bundle(self.bundle)
            complain(f"{self.bundle}: a new bundle, which knows nobody yet")

    def open(self, session: Session) -> None:
        super().open(session)
        with ExitStack() as cleanup:
            listener = cleanup.enter_context(self._listen())
            folder = DataFolder(self.bundle, self.settings.folder)
            cleanup.callback(folder.log.close)
            with suppress(OSError):  # where nothing can be written, no command can change the bundle either
                note_folder(self.bundle, folder.root)
            editor = Editor(folder)
            cleanup.callback(editor.close)
            self._recorder = Recorder(editor, self.settings.days, self.settings.megabytes)
            cleanup.callback(self._recorder.close)
            self._live = LiveView(session)
            aim = Aim(session, folder.path("settings.json"))
            self._serve(
                Api(self.settings, self._access, self._live, aim, editor, self._recorder), listener, cleanup
            )
            self._cleanup = cleanup.pop_all()
        complain(f"the page is at {self.url}")

    def on_frame(self, seen: Observation) -> None:
        self._live.show(seen)

    def on_snapshot(self, visit: Visit, snapshot: Snapshot) -> None:
        if self.session.model.kind == "faces":
            self._recorder.photograph(visit, self.session.model, snapshot.view)

    def on_event(self, seen: Observation, event: Event) -> None:
        if self.session.model.kind == "faces":
            self._recorder.record(event)

    def on_bundle(self, model: Recognizer) -> None:
        self._live.bundles += 1

    def on_source_lost(self, error: SourceError) -> None:
        self._live.state, self._live.problem = "lost", str(error)

    def on_source_ended(self) -> None:
        self._live.state = "ended"
        if not self.session.source.piped:  # if a pipe's writer has died, systemd should restart us both
            complain("the source has ended; serving the page until Ctrl-C")
            self.session.stopper.sleep_until_stopped()

    def close(self) -> None:
        self._cleanup.close()

    def _listen(self) -> socket.socket:
        host, port = self.settings.host, self.settings.port
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
            raise OSError(error.errno, cause, f"--web {host}:{port}") from None
        if host in ("0.0.0.0", "::"):
            host = socket.gethostname().partition(".")[0] + ".local"
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        return listener

    def _serve(self, api: Api, listener: socket.socket, cleanup: ExitStack) -> None:
        logging.getLogger("waitress").setLevel(logging.ERROR)  # it warns whenever a request has to queue
        channels: dict[int, socket.socket] = {}
        server = create_server(
            api.app,
            map=channels,
            sockets=[listener],
            threads=THREADS,
            connection_limit=MAX_CONNECTIONS,
            channel_timeout=IDLE_SECONDS,
            cleanup_interval=IDLE_SECONDS // 3,
            max_request_body_size=MAX_UPLOAD,
            max_request_header_size=1 << 15,
            outbuf_overflow=1 << 18,
            ident="rankeye",
        )
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        cleanup.callback(server.task_dispatcher.shutdown, timeout=1)
        cleanup.callback(thread.join, 1)
        # The server's loop ends once it has no channels, and only its own thread may close them.
        cleanup.callback(server.trigger.pull_trigger, lambda: wasyncore.close_all(channels))
