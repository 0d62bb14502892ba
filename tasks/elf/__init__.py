"""Facts about ELF files, and the editor."""
