"""Passwords come from a file or the environment, never from the command line, which every user can read."""

import os

CAMERA_VARIABLE = "RANKEYE_CAMERA_PASSWORD"
MQTT_VARIABLE = "RANKEYE_MQTT_PASSWORD"
WEB_VARIABLE = "RANKEYE_WEB_PASSWORD"


def read_password(path: str | None, variable: str) -> str | None:
    """The first line of the file at `path` or, without a path, the environment variable if it is set."""
    if path is None:
        return os.environ.get(variable) or None
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        password = file.readline(4096).rstrip("\n")
    if not password:
        raise ValueError(f"{path}: its first line should be the password, but is empty")
    return password
