"""Collections of arrays, and their members by name."""

from ndviz.sources.trees import distinct_paths, is_collection, member_source, members

__all__ = ["distinct_paths", "is_collection", "member_source", "members"]
