"""Traces PyTorch code, by watching the operators that it dispatches."""
