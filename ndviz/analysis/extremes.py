"""A pickled comparison names this module."""

from ndviz.analysis.partial import Extreme

__all__ = ["Extreme"]
