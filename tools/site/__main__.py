"""Builds site/ afresh."""

import shutil
from pathlib import Path

from tools.site.build import build

ROOT = Path(__file__).resolve().parents[2]
SITE = ROOT / "site"

if __name__ == "__main__":
    shutil.rmtree(SITE, ignore_errors=True)
    build(ROOT, SITE)
    print(f"Open {(SITE / 'index.html').as_uri()}")
