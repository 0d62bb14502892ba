"""The editor: a new linkage, or fewer exports. See docs/contributing/editor.md."""
