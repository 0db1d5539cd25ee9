"""`rankeye run` as a library: a `Session` watches a source, and tells its sinks what it sees.

Each name is imported when it is first used, as a board must start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rankeye_tools.service.hints import HintSink
    from rankeye_tools.service.mqtt import MqttSettings, MqttSink
    from rankeye_tools.service.session import Observation, Session, Sink
    from rankeye_tools.service.sinks import JsonSink, SaveSink, TextSink
    from rankeye_tools.service.snapshots import SnapshotSink
    from rankeye_tools.service.watching import Settings

_MODULE_OF_NAME = {
    **dict.fromkeys(["Observation", "Session", "Sink"], "session"),
    "Settings": "watching",
    "HintSink": "hints",
    **dict.fromkeys(["JsonSink", "SaveSink", "TextSink"], "sinks"),
    **dict.fromkeys(["MqttSettings", "MqttSink"], "mqtt"),
    "SnapshotSink": "snapshots",
}
__all__ = [
    "HintSink",
    "JsonSink",
    "MqttSettings",
    "MqttSink",
    "Observation",
    "SaveSink",
    "Session",
    "Settings",
    "Sink",
    "SnapshotSink",
    "TextSink",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF_NAME[name]}"), name)
