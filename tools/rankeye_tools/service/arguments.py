"""The command-line options for MQTT and for the page, which several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

from rankeye_tools.options import positive_number
from rankeye_tools.passwords import MQTT_VARIABLE, WEB_VARIABLE, read_password

if TYPE_CHECKING:
    from rankeye_tools.service.mqtt import MqttSettings
    from rankeye_tools.web.access import WebSettings

DEFAULT_PORT = 8080


def add_mqtt_options(parser: ArgumentParser, snapshots: bool = False) -> None:
    add = parser.add_argument_group("MQTT and Home Assistant").add_argument
    add("--mqtt", metavar="URL", help="publish events to mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS")
    add("--mqtt-name", metavar="NAME", help="what to call this device (default: the computer's name)")
    add("--mqtt-password-file", metavar="FILE", help=f"read the password here, not in {MQTT_VARIABLE}")
    add("--mqtt-ca", metavar="FILE", help="the certificate that signed the broker's, if it is private")
    parser.set_defaults(mqtt_snapshots=False)
    if snapshots:
        add("--mqtt-snapshots", action="store_true", help="publish a picture of each arrival too")
    add(
        "--mqtt-discovery",
        default="homeassistant",
        metavar="PREFIX",
        help="Home Assistant's discovery prefix, or '' for none (default: %(default)s)",
    )


def mqtt_settings(options: Namespace) -> "MqttSettings | None":
    """What the options of `add_mqtt_options` say, or None without --mqtt."""
    if not options.mqtt:
        if options.mqtt_name or options.mqtt_password_file or options.mqtt_ca or options.mqtt_snapshots:
            raise ValueError("the --mqtt-... options need --mqtt, which names the broker")
        return None
    from rankeye_tools.service.mqtt import MqttSettings

    password = read_password(options.mqtt_password_file, MQTT_VARIABLE)
    return MqttSettings(options.mqtt, options.mqtt_name, password, options.mqtt_ca, options.mqtt_discovery)


def add_web_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the page").add_argument
    add(
        "--web",
        nargs="?",
        type=_host_and_port,
        const=str(DEFAULT_PORT),
        metavar="[HOST:]PORT",
        help=f"serve a page to aim, enrol and correct (default port: {DEFAULT_PORT}); only this computer can "
        "open it, unless HOST is given, such as 0.0.0.0 for every network, which needs a password",
    )
    add("--web-password-file", metavar="FILE", help=f"read the page's password here, not in {WEB_VARIABLE}")
    add(
        "--web-name",
        action="append",
        default=[],
        metavar="NAME",
        help="another host name by which the page is reached, as through a proxy",
    )
    add(
        "--web-data",
        metavar="FOLDER",
        help="for photos, visits and settings (default: family-data for family.rkb)",
    )
    add("--web-days", type=positive_number, default=30, metavar="N", help="keep visits so long (default: 30)")
    add("--web-mb", type=positive_number, default=50, metavar="N", help="and within this size (default: 50)")


def web_settings(options: Namespace) -> "WebSettings | None":
    """What the options of `add_web_options` say, or None without --web."""
    if not options.web:
        if options.web_password_file or options.web_name or options.web_data:
            raise ValueError("the --web-... options need --web, which gives the port")
        return None
    from rankeye_tools.web.access import WebSettings

    (host, port), password = options.web, read_password(options.web_password_file, WEB_VARIABLE)
    return WebSettings(
        port, host, password, options.web_name, options.web_data, options.web_days, options.web_mb
    )


def _host_and_port(text: str) -> tuple[str, int]:
    parts = re.fullmatch(r"(?:(\[[0-9A-Fa-f:]+\]|[\w.-]+):)?(\d{1,5})", text, re.ASCII)
    if not parts or int(parts[2]) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port or HOST:PORT, such as 8080 or 0.0.0.0:8080")
    return (parts[1] or "127.0.0.1").strip("[]"), int(parts[2])
