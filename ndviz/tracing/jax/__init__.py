"""Traces JAX code, by interpreting its jaxpr."""

from ndviz.tracing.versions import check_version

check_version("jax")
