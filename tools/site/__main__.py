"""Builds site/ afresh."""

import shutil
from pathlib import Path

from tools.site.build import build
from tools.site.lite import build_lite

ROOT = Path(__file__).resolve().parents[2]
SITE = ROOT / "site"

if __name__ == "__main__":
    shutil.rmtree(SITE, ignore_errors=True)
    build(ROOT, SITE)
    build_lite(ROOT, SITE / "lite")
    print(f"Open {(SITE / 'index.html').as_uri()}")
    print(f"JupyterLite needs a server, such as: python -m http.server -d {SITE / 'lite'}")
