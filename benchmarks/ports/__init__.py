"""Correct ports and planted mistakes, on which the default of `assert_close` is measured."""
