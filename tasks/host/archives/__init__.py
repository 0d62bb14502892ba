"""Reading zip and tar files that may be damaged, unsafe or oversized."""
