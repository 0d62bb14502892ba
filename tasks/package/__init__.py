"""The package stage: one reproducible archive a target, and the folder that they are published in."""
