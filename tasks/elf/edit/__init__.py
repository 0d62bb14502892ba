"""The editor: a new linkage, or fewer exports. docs/editor.md explains both."""
