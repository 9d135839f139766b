"""A pickled comparison names this module."""

from ndviz.scene.checks import Style

__all__ = ["Style"]
