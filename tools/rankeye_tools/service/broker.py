"""A connection to an MQTT broker that may be down at any time. Nothing here waits for it, except `close`."""

import os
import ssl
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from rankeye_tools.passwords import MQTT_VARIABLE
from rankeye_tools.terminal import complain, counted, describe

PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEP_ALIVE = 20  # seconds
LAST_RETRY = 8  # seconds between tries, at most
MAX_AGE = 60  # seconds for which an event waits for the broker; later, it would set off stale automations
MAX_WAITING = 1000  # events
MAX_PICTURES = 8  # unsent at once
# Home Assistant's event entity has the time, to the millisecond, as its state. A trigger on a change of state
# misses an event that shares a millisecond with the last. So events are spaced, unless many are waiting.
EVENT_GAP = 0.1  # seconds; TCP may hold a small packet back for 40 ms, and deliver it with the next
BACKLOG = 10  # events
LINGER = 2.0  # seconds that `close` waits


class Address(NamedTuple):
    host: str
    port: int
    secure: bool
    user: str | None

    @staticmethod
    def parse(text: str) -> "Address":
        """Errors never quote the text, which may hold a password."""
        try:
            url = urlsplit(text if "://" in text else f"mqtt://{text}")
            address = Address(
                (url.hostname or "").encode("idna").decode(),
                url.port or PORTS[url.scheme],
                url.scheme == "mqtts",
                unquote(url.username) if url.username else None,
            )
            sound = (
                address.host and url.scheme in PORTS and not (url.path.strip("/") + url.query + url.fragment)
            )
        except (ValueError, KeyError):
            sound = False
        if not sound:
            raise ValueError("--mqtt: give mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS")
        if url.password is not None:
            remedy = f"set {MQTT_VARIABLE}, or give --mqtt-password-file"
            raise ValueError(f"--mqtt: every user of this computer could read a password there; {remedy}")
        return address


def tls_context(authority: str | None) -> ssl.SSLContext:
    """It checks the broker's name and certificate: against `authority` if given, else the system's list."""
    try:
        context = ssl.create_default_context(cafile=authority)
    except ssl.SSLError:
        raise ValueError(f"{authority}: not a certificate in PEM form") from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, authority) from None
    # Python 3.13 turns this on, and then refuses a private CA made as `man mosquitto-tls` says, since its
    # certificate has no key usage extension. The chain, the dates and the name are still checked.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


class Message(NamedTuple):
    kind: Literal["retained", "event", "picture", "subscription"]
    topic: str
    payload: str | bytes = ""
    queued: float = 0  # an event's time, by `time.monotonic`


class Broker:
    """paho calls our callbacks while it holds its own locks, and takes those locks when we publish.

    So that the two cannot deadlock, nothing calls paho while it holds `_changed`. Messages wait in an
    outbox, and one thread of ours publishes them in order.
    """

    def __init__(
        self,
        address: Address,
        client: str,
        password: str | None,
        authority: str | None,
        will: tuple[str, str],
    ) -> None:
        """The broker retains `will`, a topic and its payload, once we are gone."""
        if password and not address.user:
            raise ValueError("--mqtt: a password needs a user, as in mqtt://USER@HOST")
        if authority and not address.secure:
            raise ValueError("--mqtt-ca is for TLS, so the broker's address must begin with mqtts://")
        self.where, self.will = f"MQTT broker {address.host}:{address.port}", will
        self._changed = threading.Condition()  # guards all below, which three threads share
        self._connected = self._closing = False
        self._problem = ""  # the last that was reported
        self._retained: dict[str, str] = {}
        self._stale: dict[str, Callable[[str], bool]] = {}  # by topic filter; see `clear_stale`
        self._outbox: deque[Message] = deque()
        self._queued: Counter[str] = Counter()  # the messages of each kind in the outbox
        self._events = self._delivered = 0
        # These two belong to the publishing thread, until `close`.
        self._unconfirmed: deque[MQTTMessageInfo] = deque()
        self._pictures: deque[MQTTMessageInfo] = deque(maxlen=MAX_PICTURES)
        self._client = paho = Client(CallbackAPIVersion.VERSION2, client)
        if address.user:
            secret: Any = password and os.fsencode(password)  # paho takes bytes too
            paho.username_pw_set(address.user, secret)
        if address.secure:
            paho.tls_set_context(tls_context(authority))
        paho.will_set(*will, retain=True)
        paho.max_queued_messages_set(MAX_WAITING)
        paho.reconnect_delay_set(1, LAST_RETRY)
        paho.on_connect, paho.on_disconnect = self._on_connect, self._on_disconnect
        paho.on_connect_fail, paho.on_message = self._on_connect_fail, self._on_message
        paho.connect_async(address.host, address.port, KEEP_ALIVE)
        paho.loop_start()
        self._publisher = threading.Thread(target=self._publish_all, daemon=True)
        self._publisher.start()

    def retain(self, topic: str, payload: str) -> None:
        """Make this the topic's value, now and after every reconnection. An empty payload clears it."""
        with self._changed:
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                if self._connected:
                    self._queue(Message("retained", topic, payload))

    def send(self, topic: str, payload: str) -> None:
        """Deliver an event at least once, unless the broker stays away too long."""
        with self._changed:
            self._events += 1
            if self._queued["event"] >= MAX_WAITING:
                self._outbox.remove(next(message for message in self._outbox if message.kind == "event"))
                self._queued["event"] -= 1
            self._queue(Message("event", topic, payload, time.monotonic()))

    def offer(self, topic: str, picture: bytes) -> None:
        """Send a picture, but only if the broker is there and keeping up."""
        with self._changed:
            if self._connected and self._queued["picture"] < MAX_PICTURES:
                self._queue(Message("picture", topic, picture))

    def clear_stale(self, topic_filter: str, is_stale: Callable[[str], bool]) -> None:
        """Clear each topic that `is_stale`, among those that the broker retains from earlier runs too."""
        with self._changed:
            self._stale[topic_filter] = is_stale
            for topic in self._retained:
                if topic_matches_sub(topic_filter, topic) and is_stale(topic):
                    self.retain(topic, "")
            if self._connected:  # subscribing makes the broker send what it retains
                self._queue(Message("subscription", topic_filter))

    def close(self) -> None:
        deadline = time.monotonic() + LINGER
        with self._changed:
            self._changed.wait_for(lambda: self._connected or self._problem, LINGER)
            self._closing = True
            self._changed.notify_all()
        self._publisher.join(LINGER)
        farewell = self._client.publish(*self.will, qos=1, retain=True)  # it follows all the rest
        while self._connected and not _is_done(farewell) and time.monotonic() < deadline:
            time.sleep(0.005)
        self._client.disconnect()  # its thread is a daemon, and is not joined: it may be stuck connecting
        if lost := self._events - self._delivered - sum(map(_is_done, list(self._unconfirmed))):
            complain(f"{self.where}: {counted(lost, 'event')} did not reach it")

    def _queue(self, message: Message) -> None:
        self._outbox.append(message)
        self._queued[message.kind] += 1
        self._changed.notify_all()

    def _publish_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closing or (self._connected and self._outbox))
                if not (self._connected and self._outbox):
                    return
                message = self._outbox.popleft()
                self._queued[message.kind] -= 1
                unhurried = self._queued["event"] < BACKLOG
            self._publish(message)
            if message.kind == "event" and unhurried:
                time.sleep(EVENT_GAP)

    def _publish(self, message: Message) -> None:
        kind, topic, payload, queued = message
        if kind == "subscription":
            self._client.subscribe(topic)
        elif kind == "retained":  # at QoS 0, or paho would resend an old value after the new one
            self._client.publish(topic, payload, retain=True)
        elif kind == "picture":
            if len(self._pictures) < MAX_PICTURES or _is_done(self._pictures[0]):
                self._pictures.append(self._client.publish(topic, payload))
        elif time.monotonic() - queued <= MAX_AGE:
            while self._unconfirmed and _is_done(self._unconfirmed[0]):
                self._unconfirmed.popleft()
                self._delivered += 1
            sent = self._client.publish(topic, payload, qos=1)
            if sent.rc != MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
                self._unconfirmed.append(sent)

    def _on_connect(self, client: Client, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            return self._report(f"it refused us ({reason}); check the user and password")
        with self._changed:
            if self._closing:
                return
            recovered, self._connected, self._problem = bool(self._problem), True, ""
            self._pictures = deque(maxlen=MAX_PICTURES)  # paho has dropped those that were unsent
            events = [message for message in self._outbox if message.kind == "event"]
            self._outbox = deque(Message("retained", *value) for value in self._retained.items())
            self._outbox += [*(Message("subscription", topics) for topics in self._stale), *events]
            self._queued = Counter(message.kind for message in self._outbox)
            self._changed.notify_all()
        if recovered:
            complain(f"{self.where}: connected")

    def _on_message(self, client: Client, data: Any, message: MQTTMessage) -> None:
        with self._changed:
            for topic_filter, is_stale in self._stale.items():
                if (
                    message.payload
                    and topic_matches_sub(topic_filter, message.topic)
                    and is_stale(message.topic)
                ):
                    self.retain(message.topic, "")

    def _on_disconnect(self, *_: Any) -> None:
        if self._connected:
            self._report("the connection was lost")
        elif not self._problem:
            self._report("it did not answer as MQTT does; check the port, and whether it wants mqtts://")

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while handling it
        if isinstance(error, ssl.SSLCertVerificationError):
            self._report(f"its certificate is not trusted ({error.verify_message}); see --mqtt-ca")
        else:
            self._report(describe(error) if error else "cannot connect")

    def _report(self, problem: str) -> None:
        with self._changed:
            is_new = problem != self._problem and not self._closing
            self._connected, self._problem = False, problem
            self._changed.notify_all()
        if is_new:
            complain(f"{self.where}: {problem}; going on without it, and trying again")


def _is_done(message: MQTTMessageInfo) -> bool:
    """Whether paho has delivered a message. It cannot tell of one that it had to defer, so that counts."""
    return message.rc != MQTTErrorCode.MQTT_ERR_SUCCESS or message.is_published()
