#!/bin/sh
# Makes the stand-ins for upstream's repositories, and then the release. A real project needs only the last line.
set -eu
cd "$(dirname "$0")"
[ -d upstream ] || python3 stand-in/make_upstream.py
exec litert-bundler "$@"
