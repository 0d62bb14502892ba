"""This machine: its files, processes, signals and logs."""
