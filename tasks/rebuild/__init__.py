"""The rebuild stage: links libraries for the target's page size."""
