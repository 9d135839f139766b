"""Traces PyTorch code, by watching the operators that it dispatches."""

from ndviz.tracing.versions import check_version

check_version("torch")
