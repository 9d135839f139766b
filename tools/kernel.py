"""Compiles the scan kernel into this checkout: `python -m tools.kernel`."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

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
        target.unlink(missing_ok=True)  # Writing over it would crash a process that has it loaded.
        shutil.copy(built, target)
    return target


if __name__ == "__main__":
    print(compile_kernel(ROOT / PACKAGE, ["-Werror"]))
