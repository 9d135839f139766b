"""`pytest -p tests.missing` skips what needs a library that is not installed.

It is for hosts that cannot have them all. Elsewhere a missing library must fail.
"""

import re
import sys
from importlib.util import find_spec

import numpy as np
import pytest


def _skip_if_missing(report, error):
    """The error may be the cause of one of ndviz's, or come as text from a notebook's kernel."""
    while error and not (found := re.search(r"No module named '(\w+)'", str(error))):
        error = error.__cause__
    if error and not find_spec(found[1]):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"needs {found[1]}")


def pytest_runtest_setup(item):
    for name in re.findall(r"\bnp\.(\w+)\(", item.name):
        if not hasattr(np, name):
            pytest.skip(f"needs np.{name}")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed:
        _skip_if_missing(report, report.call.excinfo.value)
        # pytest keeps the half-run module, which would hide the cause from its next importer.
        sys.modules.pop(report.fspath.removesuffix(".py").replace("/", "."), None)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if report.failed and call.excinfo:
        _skip_if_missing(report, call.excinfo.value)
    return report
