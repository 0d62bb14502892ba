"""The outside programs: finding them, running them, and telling their faults from a file's."""
