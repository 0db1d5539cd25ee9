"""A pyusb backend with one scripted sensor on it, so that real pyusb meets each fault that libusb reports."""

import errno
import os
import time
from array import array
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from usb.backend import IBackend
from usb.core import USBError, USBTimeoutError

# What the sensor does next: send these bytes as one transfer, fail with this errno, or pause past a timeout.
Step = bytes | int | None


class Descriptor(SimpleNamespace):
    def __getattr__(self, name: str) -> int:
        return 0  # pyusb copies every field


def _failure(code: int) -> Exception:
    error: Exception = USBError(os.strerror(code), None, code)
    return error


class Bus(IBackend):  # type: ignore[misc]
    """`script` goes on from one opening to the next. When it ends, the sensor is silent."""

    def __init__(self, script: Iterable[Step] = (), packet: int = 64) -> None:
        self.script, self.packet = iter(script), packet
        self.attached, self.kernel_driver, self.configuration, self.serial = True, False, 1, "A1"
        self.open_error = self.claim_error = self.resets = self.handles = 0
        self.claimed = self.halted = False
        self._unsent = b""

    def enumerate_devices(self) -> list[str]:
        return ["sensor"] if self.attached else []

    def get_device_descriptor(self, device: str) -> Descriptor:
        return Descriptor(
            idVendor=0x1209, idProduct=1, bNumConfigurations=1, iSerialNumber=3, bus=1, address=5
        )

    def get_configuration_descriptor(self, device: str, configuration: int) -> Descriptor:
        return Descriptor(bNumInterfaces=1, bConfigurationValue=1)

    def get_interface_descriptor(
        self, device: str, index: int, alternate: int, configuration: int
    ) -> Descriptor:
        if index or alternate:
            raise IndexError(index)
        return Descriptor(bNumEndpoints=2, bInterfaceClass=0xFF)

    def get_endpoint_descriptor(self, device: str, index: int, *within: int) -> Descriptor:
        return Descriptor(bEndpointAddress=(0x01, 0x82)[index], bmAttributes=2, wMaxPacketSize=self.packet)

    def open_device(self, device: str) -> int:
        if self.open_error:
            raise _failure(self.open_error)
        self.handles += 1
        return os.open(os.devnull, os.O_RDONLY)  # libusb holds a descriptor too

    def close_device(self, handle: int) -> None:
        self.handles -= 1
        self.claimed, self._unsent = False, b""
        os.close(handle)

    def get_configuration(self, handle: int) -> int:
        return self.configuration

    def set_configuration(self, handle: int, value: int) -> None:
        self.configuration = value
        self.resets += 1

    def is_kernel_driver_active(self, handle: int, interface: int) -> bool:
        return self.kernel_driver

    def detach_kernel_driver(self, handle: int, interface: int) -> None:
        self.kernel_driver = False

    def attach_kernel_driver(self, handle: int, interface: int) -> None:
        self.kernel_driver = not self.claimed

    def claim_interface(self, handle: int, interface: int) -> None:
        if self.claim_error or self.kernel_driver:
            raise _failure(self.claim_error or errno.EBUSY)
        self.claimed = True

    def release_interface(self, handle: int, interface: int) -> None:
        self.claimed = False

    def clear_halt(self, handle: int, endpoint: int) -> None:
        self.halted = False

    def ctrl_transfer(self, handle: int, kind: int, request: int, value: int, *rest: Any) -> int:
        """Only string descriptors: the list of languages, and the serial number."""
        text = self.serial.encode("utf-16-le") if value & 255 else b"\x09\x04"
        rest[1][: len(text) + 2] = array("B", bytes([len(text) + 2, 3]) + text)
        return len(text) + 2

    def bulk_read(
        self, handle: int, endpoint: int, interface: int, buffer: "array[int]", timeout: int
    ) -> int:
        """As libusb: it ends at a short packet or a full buffer, and times out only if nothing came."""
        if self.halted or len(buffer) % self.packet:
            raise _failure(errno.EPIPE if self.halted else errno.EOVERFLOW)
        count = 0
        while count < len(buffer) and count % self.packet == 0:
            step = self._unsent or next(self.script, None)
            if step is None:
                time.sleep(0.001)
                if not count:
                    raise USBTimeoutError("Operation timed out", None, errno.ETIMEDOUT)
                break
            if isinstance(step, int):
                self.halted = step == errno.EPIPE
                raise _failure(step)
            sent, self._unsent = step[: len(buffer) - count], step[len(buffer) - count :]
            memoryview(buffer)[count : count + len(sent)] = sent
            count += len(sent)
        return count
