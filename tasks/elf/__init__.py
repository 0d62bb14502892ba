"""Facts about ELF files."""
