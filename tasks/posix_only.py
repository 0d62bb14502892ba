"""Importing this ends the program on Windows, before an import that only POSIX has can fail."""

import sys

if sys.platform == "win32":
    raise SystemExit("litert-bundler runs on Linux and macOS. On Windows, run it inside WSL.")
