"""Against a real mosquitto, which each test starts on loopback."""

import getpass
import io
import json
import os
import queue
import re
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
from datetime import datetime

import pytest
from jinja2 import Template
from paho.mqtt.client import CallbackAPIVersion, Client
from PIL import Image

from rankeye import bundle
from rankeye_models import enrol_objects
from rankeye_tools.drawn.parts import Laid, bench, lay
from rankeye_tools.service import broker as connection
from rankeye_tools.service.mqtt import identifier, state

ODD = 'C.G.B. "Spender"/#+ {{ 李 }}\0'


class Mosquitto:
    """`port` has the settings under test. The test's own listener uses `open_port`."""

    def __init__(self, program, folder):
        self.program, self.folder, self.process, self.clients = program, folder, None, []
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
            self.port, self.open_port = one.getsockname()[1], two.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self, *settings):
        lines = [f"user {getpass.getuser()}", "per_listener_settings true"]
        lines += [f"listener {self.port} 127.0.0.1", *(settings or ["allow_anonymous true"])]
        lines += [f"listener {self.open_port} 127.0.0.1", "allow_anonymous true"]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.process = subprocess.Popen(
            [self.program, "-c", self.folder / "mosquitto.conf"], stderr=subprocess.DEVNULL
        )
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.open_port)) == 0:
                    return self.listen()
            time.sleep(0.01)
        pytest.fail("mosquitto did not start")

    def listen(self):
        self.clients.append(Listener(self.open_port))
        return self.clients[-1]

    def kill(self):
        while self.clients:
            self.clients.pop().disconnect()
        if self.process:
            self.process.kill()
            self.process.wait()


class Listener(Client):
    def __init__(self, port):
        super().__init__(CallbackAPIVersion.VERSION2)
        self.messages, self.latest, ready = queue.Queue(), {}, queue.Queue()
        self.on_message = lambda client, data, message: self.messages.put(message)
        self.on_subscribe = lambda *_: ready.put(None)
        self.connect("127.0.0.1", port)
        self.subscribe("#")
        self.loop_start()
        ready.get(timeout=20)

    def until(self, ending, words=""):
        while True:
            message = self.messages.get(timeout=20)
            self.latest[message.topic] = message.payload
            if message.topic.endswith(ending) and words.encode() in message.payload:
                return message.payload


@pytest.fixture
def broker(program, tmp_path):
    broker = Mosquitto(program("mosquitto"), tmp_path)
    yield broker
    broker.kill()


@pytest.fixture
def run(start, cast_bundle, broker):
    def call(*more, url=broker.url, path=cast_bundle, **options):
        return start("run", path, "-", "--events", "--mqtt", url, "--mqtt-name", "door", *more, **options)

    return call


def test_home_assistant_is_told_all_it_needs_whatever_the_names(broker, run, cast_bundle, views, tmp_path):
    fields = bundle.read(cast_bundle).fields
    fields["names"] = [ODD if name == "beard" else name for name in fields["names"]]
    (tmp_path / "odd.rkb").write_bytes(bundle.encode(fields))
    heard = broker.start()
    service = run("--mqtt-snapshots", "--mqtt-name", "Front door/#1", path=tmp_path / "odd.rkb")
    service.show(views["empty"])
    heard.until("/availability", "online")
    service.show(views["beard"])
    assert json.loads(heard.until("/event", "known"))["name"] == ODD

    (topic,) = (topic for topic in heard.latest if topic.startswith("homeassistant/device/"))
    assert re.fullmatch(r"homeassistant/device/[A-Za-z0-9_-]+/config", topic)
    config = json.loads(heard.latest[topic])
    assert config["device"]["identifiers"] and config["origin"]["name"]
    assert heard.latest[config["availability_topic"]] == b"online"
    entities = config["components"]
    assert len({entity["unique_id"] for entity in entities.values() if entity["platform"]}) == 5

    def value(key):
        payload = heard.latest[entities[key]["state_topic"]]
        return Template(entities[key].get("value_template", "{{ value_json }}")).render(
            value_json=json.loads(payload)
        )

    assert (value("presence"), value("who"), value("dropped")) == ("ON", ODD.replace("\0", r"\x00"), "0")
    assert (
        json.loads(heard.latest[entities["visit"]["state_topic"]])["event_type"]
        in entities["visit"]["event_types"]
    )
    assert Image.open(io.BytesIO(heard.latest[entities["snapshot"]["image_topic"]])).size == (320, 240)

    service.terminate()
    assert service.ended()[::2] == (0, "")
    heard.until("/event", "left"), heard.until("/availability", "offline")
    assert (value("presence"), value("who")) == ("OFF", "nobody")
    late = broker.listen()
    late.publish("end", "of what was retained")
    late.until("end")
    assert not any(topic.endswith(("/event", "/snapshot")) for topic in late.latest)
    assert all(re.fullmatch(r"[A-Za-z0-9_/-]+", topic) and "Spender" not in topic for topic in late.latest)
    assert all(topic.endswith("/config") for topic, payload in late.latest.items() if b"Spender" in payload)


def test_parts_are_counted_by_name_through_a_change_of_bundle(broker, run, cli, tmp_path):
    empty, path = bench(grain=8), tmp_path / "parts.rkb"
    shown = {part: lay(empty, [Laid(part, 160, 120)]) for part in ("bolt", "washer", "key")}
    path.write_bytes(enrol_objects({ODD: [shown["bolt"]], "washer": [shown["washer"]]}, empty=empty))
    heard, service = broker.start(), run(path=path)
    assert json.loads(heard.until("/counts")) == {"names": {ODD: 0, "washer": 0}, "strangers": 0}
    service.show(*(frame for part in ("bolt", "key", "bolt") for frame in [shown[part]] * 3 + [empty]))
    assert json.loads(heard.until("/event", '"count": 2'))["name"] == ODD

    cli("remove", path, "washer")
    while "washer" in json.loads(heard.latest["rankeye/door/counts"])["names"]:
        service.show(empty)
        heard.publish("tick", "")
        heard.until("tick")
    service.show(shown["bolt"])
    assert service.finish()[0] == 0
    heard.until("/availability", "offline")
    assert json.loads(heard.latest["rankeye/door/counts"]) == {"names": {ODD: 3}, "strangers": 1}
    (sensor,) = (json.loads(text) for topic, text in heard.latest.items() if "/sensor/" in topic and text)
    assert (heard.latest[sensor["state_topic"]], sensor["state_class"]) == (b"3", "total_increasing")
    strangers = json.loads(heard.latest["homeassistant/device/rankeye_door/config"])["components"][
        "strangers"
    ]
    counts = json.loads(heard.latest[strangers["state_topic"]])
    assert Template(strangers["value_template"]).render(value_json=counts) == "1"


def test_each_person_has_a_last_seen_entity_until_they_are_removed(
    broker, run, cli, cast_bundle, views, tmp_path
):
    def last_seen():
        late = broker.listen()
        late.publish("end", "of what was retained")
        late.until("end")
        configs = [json.loads(payload) for topic, payload in late.latest.items() if "/sensor/" in topic]
        assert {topic for topic in late.latest if "/seen/" in topic} <= {c["state_topic"] for c in configs}
        assert all(config["device_class"] == "timestamp" for config in configs)
        return {config["name"]: late.latest.get(config["state_topic"]) for config in configs}

    def until_cleared(count):
        while count:
            count -= not heard.messages.get(timeout=20).payload

    path = shutil.copy(cast_bundle, tmp_path)
    heard, service = broker.start(), run(path=path)
    service.show(*[views["beard"]] * 3)
    heard.until("/event", "known")
    seen = last_seen()
    assert seen.keys() == {"beard last seen", "fringe last seen", "glasses last seen"}
    assert abs(datetime.fromisoformat(seen["beard last seen"].decode()).timestamp() - time.time()) < 60
    assert seen["fringe last seen"] is None

    cli("remove", path, "fringe")
    service.show(views["empty"])
    until_cleared(1)
    assert service.finish()[0] == 0
    assert last_seen().keys() == {"beard last seen", "glasses last seen"}

    cli("remove", path, "beard")  # while the service is stopped
    run(path=path).show(views["empty"])
    until_cleared(2)
    assert last_seen() == {"glasses last seen": None}


def test_a_broker_that_resets_while_paho_resends_cannot_deadlock_the_frame_loop(broker):
    """paho holds its message lock while it resends, and calls on_disconnect from there if a write fails."""
    heard = broker.start()
    link = connection.Broker(connection.Address.parse(broker.url), "test", None, None, ("will", "offline"))
    link.retain("there", "yes")
    heard.until("there")

    def paho():
        with link._client._out_message_mutex:
            sending = threading.Thread(target=link.send, args=("event", "during"), daemon=True)
            sending.start()
            sending.join(5)
            time.sleep(0.05)  # for whichever thread publishes to reach paho's lock
            link._client.on_disconnect()

    resending = threading.Thread(target=paho, daemon=True)
    resending.start()
    resending.join(10)
    assert not resending.is_alive() and heard.until("event") == b"during"
    link.close()


def test_a_private_authority_is_trusted_where_python_is_strict(broker, program, tmp_path, monkeypatch):
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for step in [
        f"req -new -x509 {key} -extensions v3_ca -subj /CN=home -keyout ca.key -out ca.crt",
        f"req -new {key} -subj /CN=localhost -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
    ]:
        subprocess.run([program("openssl"), *step.split()], cwd=tmp_path, check=True, capture_output=True)

    def as_in_python_3_13(create=ssl.create_default_context, **settings):
        context = create(**settings)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    heard = broker.start(
        f"certfile {tmp_path}/server.crt", f"keyfile {tmp_path}/server.key", "allow_anonymous true"
    )
    address = connection.Address.parse(f"mqtts://localhost:{broker.port}")
    link = connection.Broker(address, "test", None, str(tmp_path / "ca.crt"), ("will", "offline"))
    link.send("event", "secure")
    assert heard.until("event") == b"secure"
    link.close()


def test_a_broker_that_is_late_killed_and_restarted_misses_no_event(broker, run, views):
    service = run()
    service.show(views["beard"])
    service.out.until("is beard"), service.err.until("refused")
    for away in ("known", "left"):
        service.send_signal(signal.SIGSTOP)  # so that our listener is there before it
        heard = broker.start()
        service.send_signal(signal.SIGCONT)
        assert json.loads(heard.until("/event", away))["name"] == "beard"
        assert heard.latest["rankeye/door/availability"] == b"online"
        assert json.loads(heard.latest["rankeye/door/state"])["count"] == (away == "known")
        assert "homeassistant/device/rankeye_door/config" in heard.latest
        assert "rankeye/door/snapshot" not in heard.latest
        broker.kill()
        service.err.until("was lost")
        if away == "known":
            service.show(*[views["empty"]] * 25)
            service.out.until("beard left")
    assert service.finish()[0] == 0


def test_a_frozen_broker_stalls_neither_recognition_nor_the_end(broker, run, views):
    heard, service = broker.start(), run("--mqtt-snapshots")
    service.show(views["empty"])
    heard.until("/availability", "online")
    broker.process.send_signal(signal.SIGSTOP)
    service.show(*([views["beard"]] + [views["empty"]] * 22) * 30)
    status, out, err = service.finish()
    assert (status, out.count("is beard")) == (0, 30) and "90 events did not reach it" in err


def test_a_short_run_delivers_before_it_ends(broker, run, views):
    heard, service = broker.start(), run("--mqtt-discovery", "")
    service.show(*[views["stranger"]] * 3)
    assert service.finish()[::2] == (0, "")
    assert [json.loads(heard.until("/event"))["event_type"] for _ in "123"] == ["arrived", "stranger", "left"]
    assert all(topic.startswith("rankeye/door/") for topic in heard.latest)


def test_a_crash_or_a_lost_camera_shows_as_offline(broker, start, cast_bundle, views, y4m, tmp_path):
    os.mkfifo(tmp_path / "camera")
    heard = broker.start()
    service = start("run", cast_bundle, tmp_path / "camera", "--live", "--mqtt", broker.url)
    for crash in (False, True):
        with open(tmp_path / "camera", "wb", buffering=0) as camera:
            camera.write(y4m([views["empty"]]))
            heard.until("/availability", "online")
            if crash:
                service.kill()
                service.wait()
        assert heard.until("/availability") == b"offline"


def test_an_event_that_waited_too_long_is_not_sent(broker, monkeypatch, capsys):
    link = connection.Broker(connection.Address.parse(broker.url), "test", None, None, ("will", "offline"))
    link.send("event", "stale")
    monkeypatch.setattr(connection, "MAX_AGE", 0)
    heard = broker.start()
    link.retain("there", "yes")
    heard.until("there")
    link.retain("there", "still")  # it follows the stale event through the outbox
    heard.until("there", "still")
    monkeypatch.undo()
    link.send("event", "fresh")
    assert heard.until("event") == b"fresh"
    link.close()
    assert "1 event did not reach it" in capsys.readouterr().err


def test_tls_and_a_password(broker, run, views, program, tmp_path):
    key, certificate, users = tmp_path / "key.pem", tmp_path / "certificate.pem", tmp_path / "users"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", users, "eye", "sésame 1"], check=True)
    (tmp_path / "password").write_text("sésame 1\r\n", "utf-8-sig")
    heard = broker.start(f"certfile {certificate}", f"keyfile {key}", f"password_file {users}")
    url, trust = f"mqtts://eye@127.0.0.1:{broker.port}", ["--mqtt-ca", certificate]

    for service, trouble in [
        (run(url=url), "not trusted"),
        (run(*trust, url=url.replace("127.0.0.1", "localhost")), "not trusted"),
        (run(*trust, url=url, env=os.environ | {"RANKEYE_MQTT_PASSWORD": "wrong"}), "user and password"),
        (run(), "mqtts://"),
    ]:
        assert trouble in service.err.until()
        service.kill()
    assert heard.messages.empty()
    for more, variable in [([], "sésame 1"), (["--mqtt-password-file", tmp_path / "password"], "")]:
        service = run(*trust, *more, url=url, env=os.environ | {"RANKEYE_MQTT_PASSWORD": variable})
        service.show(views["beard"])
        assert service.finish()[::2] == (0, "") and b"beard" in heard.until("/event", "known")


@pytest.mark.parametrize(
    ("url", "more", "cause"),
    [
        ("mqtt://eye:secret@127.0.0.1:{}", [], "RANKEYE_MQTT_PASSWORD"),
        ("http://eye:secret@127.0.0.1:{}", [], "mqtt://"),
        ("127.0.0.1:port", [], "mqtt://"),
        ("127.0.0.1:{}", ["--mqtt-ca", __file__], "mqtts://"),
        ("mqtts://127.0.0.1:{}", ["--mqtt-ca", __file__], "not a certificate"),
        ("mqtts://127.0.0.1:{}", ["--mqtt-ca", "gone.pem"], "gone.pem: No such file"),
        ("127.0.0.1:{}", ["--mqtt-password-file", __file__], "needs a user"),
        ("127.0.0.1:{}", ["--mqtt-discovery", "#"], "prefix"),
        ("", ["--mqtt-snapshots"], "need --mqtt"),
    ],
)
def test_a_bad_setting_is_one_line_without_the_password(broker, run, url, more, cause):
    status, _, err = run(*more, url=url.format(broker.port)).finish()
    assert (status, err.count("\n")) == (1, 1) and cause in err and "secret" not in err


def test_only_publishing_needs_the_extra(run, start, cast_bundle, views):
    assert '"rankeye[mqtt]"' in run(without=["paho"]).finish()[2]
    service = start("run", cast_bundle, "-", "--events", without=["paho"])
    service.show(views["beard"])
    assert service.finish()[0] == 0


def test_no_name_passes_for_another_or_for_no_value():
    assert len({identifier(name) for name in ["a b", "a_b", "a.b", "李", "王"]}) == 5
    for name in ["None", "unknown", "stranger", "nobody"]:
        assert state([(True, name)])["who"] == f'"{name}"'
    assert state([(True, "Ann"), (True, None), (False, None)])["who"] == "Ann, stranger, someone"
    assert len(state([(True, "x" * 999)])["who"]) == 255
