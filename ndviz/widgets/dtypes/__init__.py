"""The dtype explorer."""
