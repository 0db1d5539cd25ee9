"""What goes out over MQTT, and how Home Assistant discovers it.

People's names travel only as JSON values: never in a topic, an identifier or a template.
"""

import hashlib
import json
import re
import socket
import time
import zlib
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from rankeye import Recognizer
from rankeye_sensor import SourceError
from rankeye_tools.answers import Fields, absence, event_as_fields
from rankeye_tools.service.broker import Address, Broker
from rankeye_tools.service.session import Observation, Session, Sink, Snapshot
from rankeye_tools.service.visits import Event, Visit
from rankeye_tools.terminal import printable

EVENT_TYPES = ["arrived", "known", "stranger", "left"]
# Our own words for the Who sensor, and those that Home Assistant takes for "no value".
RESERVED = {"nobody", "nothing", "someone", "stranger", "none", "unknown", "unavailable"}
MAX_STATE = 255  # characters that Home Assistant allows
DROPS_EVERY = 60  # seconds
COUNTER: Fields = {"state_class": "total_increasing"}  # Home Assistant adds it up across restarts


class MqttSettings(NamedTuple):
    url: str  # mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS
    name: str | None = None  # of this device; the computer's name unless given
    password: str | None = None
    ca: str | None = None  # a PEM file with the certificate that signed the broker's
    discovery: str = "homeassistant"  # Home Assistant's prefix, or "" for no discovery

    def __repr__(self) -> str:
        return f"MqttSettings(name={self.name!r}, ...)"  # a log must not show the password


class MqttDevice:
    """The topics under rankeye/NAME/, shown in Home Assistant as one device. It suits any kind of bundle."""

    def __init__(self, settings: MqttSettings) -> None:
        self.name = printable(settings.name or socket.gethostname())
        node = identifier(self.name)
        self.root, self.id, self.prefix = f"rankeye/{node}", f"rankeye_{node}", settings.discovery.strip("/")
        if not re.fullmatch(r"[\w/-]*", self.prefix):
            raise ValueError("--mqtt-discovery: a prefix may hold only letters, digits, _, - and /")
        will = f"{self.root}/availability", "offline"
        self.broker = Broker(
            Address.parse(settings.url), f"rankeye-{node}", settings.password, settings.ca, will
        )

    def describe(self, entities: Mapping[str, Fields]) -> None:
        """Announce the fixed entities, by key, in the form that Home Assistant reads from 2024.11 on.

        Each has its `platform`, and that platform's settings.
        """
        components = {
            key: {"name": key.title(), "unique_id": f"{self.id}_{key}", **entity}
            for key, entity in entities.items()
        }
        config = {"availability_topic": f"{self.root}/availability", "components": components}
        if self.prefix:
            self.broker.retain(f"{self.prefix}/device/{self.id}/config", json.dumps(self._device() | config))

    def describe_each(self, group: str, names: Iterable[str], label: str, sensor: Fields) -> None:
        """Announce a sensor for each name, called "NAME `label`", and delete those of any other name.

        `retain_for` sets their values. `sensor` holds the settings that they share.
        """
        if not self.prefix:
            return
        keys, node = {_key(name): name for name in names}, f"{self.prefix}/sensor/{self.id}-{group}"
        for key, name in keys.items():
            own = {"name": f"{printable(name)} {label}", "unique_id": f"{self.id}_{group}_{key}"}
            config = self._device() | sensor | own | {"state_topic": f"{self.root}/{group}/{key}"}
            self.broker.retain(f"{node}/{key}/config", json.dumps(config))
        self.broker.clear_stale(f"{node}/+/config", lambda topic: topic.split("/")[-2] not in keys)
        self.broker.clear_stale(f"{self.root}/{group}/+", lambda topic: topic.split("/")[-1] not in keys)

    def retain_for(self, group: str, name: str, value: str) -> None:
        if self.prefix:
            self.retain(f"{group}/{_key(name)}", value)

    def retain(self, topic: str, payload: str) -> None:
        self.broker.retain(f"{self.root}/{topic}", payload)

    def set_online(self, online: bool) -> None:
        self.retain("availability", "online" if online else "offline")

    def send_event(self, event_type: str, fields: Fields) -> None:
        self.broker.send(f"{self.root}/event", json.dumps({"event_type": event_type, **fields}))

    def close(self) -> None:
        self.broker.close()

    def _device(self) -> Fields:
        device = {"identifiers": [self.id], "name": self.name, "model": "rankeye"}
        return {"device": device, "origin": {"name": "rankeye"}}


class MqttSink(Sink):
    """Publishes a session's events and who is in view, and with `snapshots` a picture of each visit."""

    def __init__(self, settings: MqttSettings, snapshots: bool = False) -> None:
        self.settings, self.snapshots = settings, snapshots
        self._shown: object = None
        self._drops_due = 0.0

    def open(self, session: Session) -> None:
        super().open(session)
        self.device = MqttDevice(self.settings)
        self.on_bundle(session.model)

    def on_bundle(self, model: Recognizer) -> None:
        self._absence = absence(model)
        self._people = set(model.names if model.kind == "faces" else ())
        self.device.describe_each("seen", self._people, "last seen", {"device_class": "timestamp"})
        self._parts = list(model.names if model.kind == "objects" else ())
        self.device.describe_each("count", self._parts, "count", COUNTER)
        self.device.describe(entities(self.device.root, self.snapshots, model.kind == "objects"))
        if model.kind == "objects":
            self._show_counts(self._parts)

    def on_frame(self, seen: Observation) -> None:
        self._show(online=True)

    def on_snapshot(self, visit: Visit, snapshot: Snapshot) -> None:
        if self.snapshots:
            self.device.broker.offer(f"{self.device.root}/snapshot", snapshot.png)

    def on_event(self, seen: Observation, event: Event) -> None:
        kind: str = event.kind
        name = event.visit.name
        self._show(online=True)
        if name in self._people:
            self.device.retain_for("seen", name, datetime.now(UTC).isoformat(timespec="seconds"))
        if kind == "verdict":
            if event.visit.count is not None:
                self._show_counts([] if name is None else [name])
            kind = "stranger" if name is None else "known"
        self.device.send_event(kind, event_as_fields(seen.number, seen.frame, event))

    def on_source_lost(self, error: SourceError) -> None:
        self._show(online=False)

    def close(self) -> None:
        self.device.retain("state", json.dumps(state([], self._absence)))
        self.device.close()

    def _show_counts(self, changed: Iterable[str]) -> None:
        counts = self.session.visits.counts
        named = {name: counts[name] for name in self._parts}
        self.device.retain("counts", json.dumps({"names": named, "strangers": counts[None]}))
        for name in changed:
            self.device.retain_for("count", name, str(counts[name]))

    def _show(self, online: bool) -> None:
        """Bring the retained topics up to date. It is cheap enough for every frame."""
        verdicts = [(visit.judged, visit.name) for visit in self.session.visits.open.values()]
        if (online, verdicts, self._absence) != self._shown:
            self._shown = online, verdicts, self._absence
            self.device.retain("state", json.dumps(state(verdicts, self._absence)))
            self.device.set_online(online)
        if time.monotonic() >= self._drops_due:
            self._drops_due = time.monotonic() + DROPS_EVERY
            self.device.retain("dropped", str(self.session.source.dropped))


def identifier(name: str) -> str:
    """A device's name in the letters that topics and Home Assistant allow. Different names stay different."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:64]
    return plain if plain == name else f"{plain.strip('_')}_{zlib.crc32(ascii(name).encode()):08x}"


def _key(name: str) -> str:
    """What stands for a person's or object's name in a topic."""
    return hashlib.sha256(name.encode()).hexdigest()[:12]


def state(verdicts: list[tuple[bool, str | None]], absence: str = "nobody") -> Fields:
    """The state topic's payload. `verdicts` holds, for each visit, whether it has one, and the name."""
    names = sorted({name for _, name in verdicts if name is not None})
    strangers = verdicts.count((True, None))
    words = [f'"{name}"' if name.strip().lower() in RESERVED else printable(name) for name in names]
    words += ["stranger"] * bool(strangers) + ["someone"] * ((False, None) in verdicts)
    who = (", ".join(words) or absence)[:MAX_STATE]
    return {"count": len(verdicts), "who": who, "names": names, "strangers": strangers}


def entities(root: str, snapshots: bool, counted: bool) -> dict[str, Fields]:
    """A camera's fixed entities, for `MqttDevice.describe`."""

    def from_state(platform: str, template: str) -> Fields:
        return {
            "platform": platform,
            "state_topic": f"{root}/state",
            "value_template": "{{ " + template + " }}",
        }

    fixed: dict[str, Fields] = {
        "presence": from_state("binary_sensor", "'ON' if value_json.count else 'OFF'")
        | {"device_class": "occupancy"},
        "who": from_state("sensor", "value_json.who") | {"json_attributes_topic": f"{root}/state"},
        "visit": {"platform": "event", "state_topic": f"{root}/event", "event_types": EVENT_TYPES, "qos": 1},
        "dropped": {
            "platform": "sensor",
            "state_topic": f"{root}/dropped",
            **COUNTER,
            "unit_of_measurement": "frames",
            "entity_category": "diagnostic",
        },
    }
    if counted:
        strangers = from_state("sensor", "value_json.strangers") | {"state_topic": f"{root}/counts"}
        fixed["strangers"] = strangers | COUNTER
    if snapshots:
        fixed["snapshot"] = {
            "platform": "image",
            "image_topic": f"{root}/snapshot",
            "content_type": "image/png",
        }
    return fixed
