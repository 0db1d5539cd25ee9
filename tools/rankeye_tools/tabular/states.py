"""Changes of state that last, out of a stream of answers, and their publication over MQTT."""

import json
from collections import Counter
from collections.abc import Hashable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from rankeye_tools.terminal import printable

if TYPE_CHECKING:
    from rankeye_tools.service.mqtt import MqttSettings

HOLD = 3


class Debouncer:
    """A new state takes over once it has come `hold` times without the present one coming in between."""

    def __init__(self, hold: int) -> None:
        self.hold = hold
        self.state: Hashable = object()  # equal to no answer
        self._rivals: Counter[Hashable] = Counter()

    def changes(self, state: Hashable) -> bool:
        self._rivals[state] += 1
        changed = state != self.state and self._rivals[state] >= self.hold
        if changed or state == self.state:
            self.state = state
            self._rivals.clear()
        return changed


class StatePublisher:
    """Publishes each change as an event, and keeps the present state retained, as `run` does for visits."""

    def __init__(self, settings: "MqttSettings") -> None:
        from rankeye_tools.service.mqtt import MqttDevice

        self.device = MqttDevice(settings)
        state = {"state_topic": f"{self.device.root}/state"}
        events = {"state_topic": f"{self.device.root}/event", "event_types": ["known", "unknown"], "qos": 1}
        alarm = {"device_class": "problem", "value_template": "{{ 'OFF' if value_json.known else 'ON' }}"}
        self.device.describe(
            {
                "state": {"platform": "sensor", "value_template": "{{ value_json.state }}", **state},
                "anomaly": {"platform": "binary_sensor", **state, **alarm},
                "change": {"platform": "event", **events},
            }
        )

    def publish(self, event: dict[str, Any]) -> None:
        """`event` is a line of `predict --events --json`. While rows get no answer, the device is offline."""
        if "problem" not in event:
            known = event["answer"] is not None
            # Home Assistant takes the word "unknown" to mean that a sensor has no value.
            state = printable(str(event["answer"]))[:255] if known else "unrecognised"
            self.device.retain("state", json.dumps({"state": state, "known": known}))
            at = datetime.now(UTC).isoformat(timespec="milliseconds")
            self.device.send_event("known" if known else "unknown", event | {"at": at})
        self.device.set_online("problem" not in event)

    def close(self) -> None:
        self.device.close()
