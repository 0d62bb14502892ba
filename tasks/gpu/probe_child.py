"""Asks libLiteRtLmPreflight.so for the Vulkan devices and its decisions.

This is a script, run in a child process. Its arguments are the library, the file for the answer,
and the seconds after which it ends by itself.
"""

import ctypes
import json
import os
import signal
import sys

# These numbers and the DeviceStruct structure mirror the C header of the library.
TYPES = {1: "integrated_gpu", 2: "discrete_gpu", 3: "virtual_gpu", 4: "cpu"}
REQUESTS = {"gpu": 1, "auto": 2}
BACKENDS = {-1: None, 0: "cpu", 1: "gpu"}

MESSAGE_BYTES = 1024
MESSAGE_BYTES_PER_DEVICE = 300


class DeviceStruct(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int32), ("name", ctypes.c_char * 260))


def describe(device: DeviceStruct) -> dict[str, str]:
    return {"name": device.name.decode(errors="replace"), "type": TYPES.get(device.type, "other")}


def main(library_path: str, answer_path: str, seconds: str) -> None:
    signal.alarm(int(seconds))
    library = ctypes.CDLL(library_path)
    list_devices = library.litertlm_preflight_vulkan_devices
    choose_backend = library.litertlm_preflight_backend
    # The file's existence tells the parent that the library loaded, even if a driver then crashes.
    with open(answer_path, "w", encoding="ascii") as stream:
        count = max(list_devices(None, ctypes.c_size_t(0)), 0)
        devices = (DeviceStruct * count)()
        list_devices(devices, ctypes.c_size_t(count))
        answer: dict[str, object] = {"devices": [describe(device) for device in devices]}
        for name, request in REQUESTS.items():
            message = ctypes.create_string_buffer(MESSAGE_BYTES + MESSAGE_BYTES_PER_DEVICE * count)
            backend = BACKENDS[choose_backend(request, message, ctypes.c_size_t(len(message)))]
            answer[name] = {"backend": backend, "message": message.value.decode(errors="replace")}
        json.dump(answer, stream)
    os._exit(0)  # a driver's exit handlers are one more place to crash or hang


if __name__ == "__main__":
    main(*sys.argv[1:])
