"""Traces JAX code, by interpreting its jaxpr."""
