"""Facts about ELF files, and the two ways to edit one."""
