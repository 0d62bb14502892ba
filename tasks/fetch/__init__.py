"""The fetch stage: brings a target's sources into the cache, and their files into one folder."""

from .stage import cache_commits, cache_source, fetch_sources, fetch_target, unpack_source

__all__ = ["cache_commits", "cache_source", "fetch_sources", "fetch_target", "unpack_source"]
