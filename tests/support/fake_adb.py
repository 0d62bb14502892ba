"""A stand-in for adb. A device is a folder, and its shell is this machine's, which really runs.

    adb = FakeAdb(tmp_path / "adb", monkeypatch)  # first on PATH, for child processes too
    phone = adb.attach("R5CT", abi="arm64-v8a")
    ...
    assert list(phone.iterdir()) == []  # the device's /data/local/tmp

As in adb, `shell` joins its words with spaces and escapes nothing, its status is the command's
(128 plus the number for a signal, and 255 if the connection is lost), the command outlives a
client that is killed, and the client's environment does not reach the device.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

DEVICE_TMP = "/data/local/tmp"
CONNECTION_LOST = 255


def _write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


class FakeAdb:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.program = folder / "platform-tools" / "adb"  # so `folder` can be ANDROID_HOME
        command = shlex.join([sys.executable, "-IS", __file__, str(folder)])
        _write_script(self.program, f'exec {command} "$@"')
        (folder / "devices").mkdir()
        (folder / "calls").touch()
        monkeypatch.setenv("PATH", f"{self.program.parent}{os.pathsep}{os.environ['PATH']}")

    def attach(self, serial, abi="arm64-v8a", *, model="Pixel 9", api=35, page_size=16384, **more):
        """Add a device, and return the folder that stands for its /data/local/tmp.

        `page_size` is None for a device that has no getconf. `more` may hold:
          state        what `adb devices` shows, if not "device"
          lost_during  the device goes away during the first shell command that has this text
          full         true if every push fails
          substitutes  {file name: path}: a program for this machine, stored when a file of that
                       name is pushed, since an Android executable cannot run here
        """
        home = self.folder / "devices" / serial
        (home / "tmp").mkdir(parents=True)
        (home / "settings").write_text(json.dumps({"state": "device", **more}, default=str))
        properties = {
            "ro.product.cpu.abi": abi,
            "ro.product.model": model,
            "ro.build.version.sdk": str(api),
        }
        cases = [f"{name}) echo {shlex.quote(value)};;" for name, value in properties.items()]
        _write_script(home / "bin" / "getprop", f"case $1 in {' '.join(cases)} *) echo;; esac")
        _write_script(home / "bin" / "getconf", f"echo {page_size}" if page_size else "exit 127")
        return home / "tmp"

    @property
    def calls(self):
        """The arguments of each call so far."""
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]


def _settings(home):
    return json.loads((home / "settings").read_text())


def _list_devices(devices):
    print("* daemon not running; starting now at tcp:5037", file=sys.stderr)
    print("List of devices attached")
    for home in sorted(devices.iterdir()):
        print(f"{home.name}\t{_settings(home)['state']}")
    print()
    return 0


def _shell(home, *arguments):
    command = " ".join(arguments)
    done = subprocess.run(
        ["/bin/sh", "-c", command.replace(DEVICE_TMP, shlex.quote(str(home / "tmp")))],
        cwd=home,
        env={"PATH": f"{home / 'bin'}:/usr/bin:/bin"},
        capture_output=True,
        start_new_session=True,
        check=False,
    )
    settings = _settings(home)
    if "lost_during" in settings and settings["lost_during"] in command:
        (home / "settings").write_text(json.dumps({"state": "offline"}))
        return CONNECTION_LOST
    sys.stdout.buffer.write(done.stdout)
    sys.stderr.buffer.write(done.stderr)
    if done.returncode < 0:
        return 128 - done.returncode
    return done.returncode


def _push(home, source, remote):
    settings = _settings(home)
    if settings.get("full"):
        print(f"adb: error: failed to copy '{source}' to '{remote}': No space left on device")
        return 1
    destination = home / "tmp" / Path(remote).relative_to(DEVICE_TMP)
    destination.parent.mkdir(parents=True, exist_ok=True)
    source = settings.get("substitutes", {}).get(destination.name, source)
    shutil.copy(source, destination, follow_symlinks=False)
    print(f"{source}: 1 file pushed, 0 skipped.")
    return 0


def main(folder, arguments):
    with (folder / "calls").open("a") as calls:
        print(json.dumps(arguments), file=calls)
    if arguments == ["devices"]:
        return _list_devices(folder / "devices")
    option, serial, verb, *rest = arguments
    assert option == "-s", "the stand-in serves only a named device"
    home = folder / "devices" / serial
    if not home.exists():
        return f"adb: device '{serial}' not found"
    state = _settings(home)["state"]
    if state != "device":
        return f"adb: device {state}"
    return {"shell": _shell, "push": _push}[verb](home, *rest)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
