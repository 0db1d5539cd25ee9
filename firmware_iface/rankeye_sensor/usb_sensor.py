"""A sensor that sends the wire protocol from a bulk endpoint, read through pyusb."""

import errno
import re
import threading
from array import array
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any

import usb.core
import usb.util

from rankeye_sensor import wire
from rankeye_sensor.newest import NewestFrames
from rankeye_sensor.source import Disconnected, Frame, Source, SourceError

USUAL_IDS = 0x1209, 0x0001  # pid.codes keeps this pair for private testing
VENDOR_CLASS = 0xFF
READ_BYTES = 1 << 16  # a multiple of every bulk packet size, or a read could overflow
# A frame that fills its last packet is handed over only when the read times out, so this is short.
READ_MILLISECONDS = 50
NO_LIBUSB = "libusb is not installed; run: sudo apt install libusb-1.0-0"
NO_PERMISSION = (
    "no permission to open it; join the group video, put this line in /etc/udev/rules.d/70-rankeye.rules, "
    'and plug it in again: SUBSYSTEM=="usb", ATTR{idVendor}=="%04x", ATTR{idProduct}=="%04x", '
    'MODE="0660", GROUP="video"'
)


class UsbSensor(Source):
    """`name` is usb, usb:VENDOR:PRODUCT or usb:VENDOR:PRODUCT:SERIAL. `backend` is pyusb's."""

    live = True

    def __init__(self, name: str = "usb", backend: Any = None) -> None:
        parts = re.fullmatch(r"usb(?::([0-9a-fA-F]{4}):([0-9a-fA-F]{4})(?::(.+))?)?", name)
        if not parts:
            raise SourceError(f"{name}: a USB sensor is named usb, usb:1209:0001 or usb:1209:0001:SERIAL")
        self.origin, self.backend, self.serial = name, backend, parts[3]
        self.ids = (int(parts[1], 16), int(parts[2], 16)) if parts[1] else USUAL_IDS

    def __iter__(self) -> Iterator[Frame]:
        stop = threading.Event()
        with ExitStack() as cleanup:
            try:
                endpoint = self._open(cleanup)
            except (usb.core.USBError, NotImplementedError) as error:
                raise self.explain(error) from None
            newest = NewestFrames(self, wire.decode(self._chunks(endpoint, stop), self, self.origin))
            cleanup.callback(newest.join)
            cleanup.callback(stop.set)
            yield from newest

    def attached(self) -> list[Any]:
        """The pyusb devices that have this sensor's vendor and product."""
        vendor, product = self.ids
        try:
            return list(usb.core.find(True, self.backend, idVendor=vendor, idProduct=product))
        except usb.core.NoBackendError:
            raise SourceError(f"{self.origin}: {NO_LIBUSB}") from None

    def _open(self, cleanup: ExitStack) -> Any:
        device = self._choose()
        cleanup.callback(_quietly, usb.util.dispose_resources, device)
        try:
            configuration = device.get_active_configuration()
        except usb.core.USBError as error:
            if error.errno is not None:
                raise
            device.set_configuration()  # only when none is active: setting it again resets the device
            configuration = device.get_active_configuration()
        for interface in configuration:
            for endpoint in interface:
                if interface.bInterfaceClass == VENDOR_CLASS and _is_bulk_in(endpoint):
                    _claim(device, interface, cleanup)
                    return endpoint
        raise SourceError(f"{self.origin}: not a sensor; it has no vendor interface with a bulk IN endpoint")

    def _choose(self) -> Any:
        for device in self.attached():
            if self.serial is None or serial_of(device) == self.serial:
                return device
        raise Disconnected(
            f"{self.origin}: no such sensor is attached; check its cable, or run: rankeye devices"
        )

    def _chunks(self, endpoint: Any, stop: threading.Event) -> Iterator[bytes]:
        buffer = array("B", bytes(READ_BYTES))
        while not stop.is_set():
            try:
                if count := _read(endpoint, buffer):
                    yield memoryview(buffer)[:count].tobytes()
                else:
                    stop.wait(0.001)  # a fault that repeats at once must not take the whole CPU
            except usb.core.USBError as error:
                raise self.explain(error) from None

    def explain(self, error: Exception) -> SourceError:
        code = getattr(error, "errno", None)
        if code == errno.EACCES:
            return self._open_error(f"{self.origin}: {NO_PERMISSION % self.ids}")
        if code == errno.EBUSY:
            return self._open_error(f"{self.origin}: another program is using the sensor; stop that program")
        if isinstance(error, NotImplementedError):
            return SourceError(f"{self.origin}: libusb cannot open it; on Windows, give it the WinUSB driver")
        cause = "the sensor was unplugged" if code == errno.ENODEV else f"the sensor failed ({error})"
        return Disconnected(f"{self.origin}: {cause}")


def serial_of(device: Any) -> str | None:
    """Raises USBError if the device may not be opened, an error that `device.serial_number` hides."""
    try:
        languages = usb.util.get_langids(device) if device.iSerialNumber else ()
        return str(usb.util.get_string(device, device.iSerialNumber, languages[0])) if languages else None
    finally:
        _quietly(usb.util.dispose_resources, device)


def _is_bulk_in(endpoint: Any) -> bool:
    bulk = usb.util.endpoint_type(endpoint.bmAttributes) == usb.util.ENDPOINT_TYPE_BULK
    return bool(bulk and usb.util.endpoint_direction(endpoint.bEndpointAddress) == usb.util.ENDPOINT_IN)


def _claim(device: Any, interface: Any, cleanup: ExitStack) -> None:
    number = interface.bInterfaceNumber
    with suppress(NotImplementedError):  # only Linux has kernel drivers to detach
        if device.is_kernel_driver_active(number):
            device.detach_kernel_driver(number)
            cleanup.callback(_quietly, device.attach_kernel_driver, number)
    usb.util.claim_interface(device, number)
    cleanup.callback(_quietly, usb.util.release_interface, device, number)
    if interface.bAlternateSetting:
        interface.set_altsetting()


def _read(endpoint: Any, buffer: "array[int]") -> int:
    """The count of bytes read, or 0 after a passing fault. The frames' checksums show what was lost."""
    try:
        return int(endpoint.read(buffer, READ_MILLISECONDS))
    except usb.core.USBTimeoutError:
        pass
    except usb.core.USBError as error:
        if error.errno == errno.EPIPE:
            endpoint.clear_halt()
        elif error.errno not in (errno.EOVERFLOW, errno.EINTR):
            raise
    return 0


def _quietly(action: Any, *arguments: object) -> None:
    with suppress(usb.core.USBError):  # the device may be gone
        action(*arguments)
