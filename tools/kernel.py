"""Compiles the scan kernel into this checkout: `python -m tools.kernel`."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from packaging.tags import platform_tags
from setuptools import Distribution, Extension
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = "ndviz/analysis"
# None of these changes a result, as -ffast-math would: they only let more loops be vectorised.
_GCC_FLAGS = "-O3 -g0 -std=gnu11 -fopenmp-simd -fno-trapping-math -fno-math-errno"
_GCC_FLAGS += " -fno-strict-aliasing -Wall -Wextra"
_MSVC_FLAGS = "/O2 /std:c11"


class _Build(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        extension.extra_compile_args[:0] = (_MSVC_FLAGS if is_msvc else _GCC_FLAGS).split()
        extension.libraries = [] if is_msvc else ["m"]
        super().build_extension(extension)


def compile_kernel(folder: Path, flags: Sequence[str] = ()) -> Path:
    """Put the extension in a folder, and give its path. Raises if there is no working compiler."""
    # An older build must not outlive a failure, and writing over it would crash what has it loaded.
    for suffix in ("so", "pyd"):
        for older in folder.glob(f"_kernel*.{suffix}"):
            older.unlink()
    extension = Extension(
        "_kernel",
        [str(ROOT / PACKAGE / "kernel/module.c")],
        py_limited_api=True,
        extra_compile_args=list(flags),
        extra_link_args=list(flags),
    )
    with tempfile.TemporaryDirectory() as scratch:
        command = _Build(Distribution({"ext_modules": [extension]}))
        command.build_temp = command.build_lib = scratch
        command.ensure_finalized()
        command.run()
        built = Path(command.get_ext_fullpath("_kernel"))
        target = folder / built.name
        shutil.copy(built, target)
    return target


def wheel_tag() -> str:
    """One that installers accept here, as they do not macosx_11_1, which `sysconfig` can give."""
    platform = next(tag for tag in platform_tags() if not tag.startswith(("many", "musl")))
    return f"cp311-abi3-{platform}"


if __name__ == "__main__":
    print(compile_kernel(ROOT / PACKAGE, ["-Werror"]))
