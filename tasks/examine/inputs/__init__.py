"""Finds the bundles in anyone's files, and what their surroundings say about them."""
