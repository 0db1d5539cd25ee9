"""Who may use the page. It shows faces, so it is closed by default.

Three checks stand between a request and the page:
- The `Host` header must be a name of this computer. Otherwise any web site could point its own name at the
  board (DNS rebinding), and read the page through a visitor's browser.
- A request from another site is refused, and a change needs a header that only our script can send.
- If there is a password, the browser must have logged in.
"""

import hmac
import ipaddress
import re
import secrets
import socket
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rankeye_tools.passwords import WEB_VARIABLE

CHANGE_HEADER = "X-Requested-With"  # a browser lets no other site send it, as we allow no CORS
MIN_PASSWORD = 8  # characters
LOGIN_SECONDS = 30 * 24 * 3600
MAX_LOGINS = 100  # browsers that are logged in at once
# Wrong passwords that are heard within WINDOW seconds: from one address, and from all together.
WINDOW, MAX_FAILURES_EACH, MAX_FAILURES = 300, 5, 50


class Refused(Exception):
    """A request that cannot be met: its HTTP status, and a sentence for the user."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class WebSettings(NamedTuple):
    port: int = 8080  # 0 takes any that is free
    host: str = "127.0.0.1"  # any address that others can reach needs a password
    password: str | None = None
    host_names: Sequence[str] = ()  # by which the page is reached, besides addresses and the computer's name
    folder: str | None = None  # for photos, visits and settings; family-data for family.rkb, unless given
    days: float = 30  # for which visits are kept
    megabytes: float = 50  # that they may take up

    def __repr__(self) -> str:
        return f"WebSettings(host={self.host!r}, port={self.port}, ...)"  # a log must not show the password


class Access:
    def __init__(self, settings: WebSettings) -> None:
        self._password = settings.password
        if not self._password and (settings.host_names or not _is_loopback(settings.host)):
            raise ValueError(
                "--web: the page shows faces, so serving it to other computers needs a password; "
                f"set {WEB_VARIABLE}, or give --web-password-file"
            )
        if self._password and len(self._password) < MIN_PASSWORD:
            raise ValueError(f"--web: the password must have at least {MIN_PASSWORD} characters")
        own = socket.gethostname()
        names = [settings.host, own, own.partition(".")[0] + ".local", *settings.host_names]
        self._names = {name.lower().rstrip(".") for name in names}
        self._lock = threading.Lock()
        self._logins: dict[str, float] = {}  # when each token expires
        self._failures: deque[tuple[float, str]] = deque()  # when, and from which address

    @property
    def has_password(self) -> bool:
        return bool(self._password)

    def check_host(self, headers: Mapping[str, str]) -> None:
        host = re.sub(r":\d+$", "", headers.get("Host", "")).strip("[]").lower().rstrip(".")
        if not (_is_loopback(host) or (self._password and (host in self._names or _address(host)))):
            raise Refused(
                403, "The page is not served under this name. Use the board's address, or see --web-name."
            )

    def check_origin(self, method: str, headers: Mapping[str, str]) -> None:
        origin = headers.get("Origin")
        foreign = origin is not None and origin.partition("://")[2].lower() != headers.get("Host", "").lower()
        if foreign or headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            raise Refused(403, "Requests from other sites are refused.")
        if method not in ("GET", "HEAD") and headers.get(CHANGE_HEADER) != "rankeye":
            raise Refused(403, f"A change needs the header {CHANGE_HEADER}: rankeye.")

    def check_login(self, token: str | None) -> None:
        if self._password and self._logins.get(token or "", 0) <= time.monotonic():
            raise Refused(401, "Log in first.")

    def log_in(self, password: str, address: str) -> str:
        """A token for `check_login`. Past the limit on attempts, even the right password is refused."""
        with self._lock:
            now = time.monotonic()
            while self._failures and self._failures[0][0] < now - WINDOW:
                self._failures.popleft()
            own = sum(source == address for _, source in self._failures)
            if own >= MAX_FAILURES_EACH or len(self._failures) >= MAX_FAILURES:
                raise Refused(429, f"Too many wrong passwords. Try again in {WINDOW // 60} minutes.")
            given, right = (text.encode(errors="surrogatepass") for text in (password, self._password or ""))
            if not hmac.compare_digest(given, right):
                self._failures.append((now, address))
                raise Refused(401, "That is not the password.")
            if len(self._logins) >= MAX_LOGINS:
                del self._logins[next(iter(self._logins))]
            self._logins[token := secrets.token_urlsafe()] = now + LOGIN_SECONDS
            return token

    def log_out(self, token: str | None) -> None:
        with self._lock:
            self._logins.pop(token or "", None)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"
