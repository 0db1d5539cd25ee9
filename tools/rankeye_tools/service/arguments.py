"""The command-line options for MQTT, for every command that publishes."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from rankeye_tools.passwords import MQTT_VARIABLE, read_password

if TYPE_CHECKING:
    from rankeye_tools.service.mqtt import MqttSettings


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
