"""Moves the pins to another upstream version."""
