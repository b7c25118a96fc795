"""Builds the Python package, with librailweave, the railweave program and the NCCL plug-in inside it.

They are compiled from this checkout, with any options for CMake in CMAKE_ARGS. If RAILWEAVE_LIBRARY names a library,
nothing is compiled: the package takes that one, and the other two if they lie in the same folder."""
import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

HERE = Path(__file__).resolve().parent
NCCL_PLUGIN = "libnccl-net-railweave.so"
PREBUILT = os.environ.get("RAILWEAVE_LIBRARY")
HAS_PROGRAM = not PREBUILT or Path(PREBUILT).with_name("railweave").is_file()


def compile_library(folder: Path) -> Path:
    """Returns the library, which has the program and the plug-in beside it."""
    options = shlex.split(os.environ.get("CMAKE_ARGS", ""))
    if not shutil.which("cmake") or subprocess.run(["cmake", "-S", str(HERE.parent), "-B", str(folder),
                                                    *options]).returncode:
        raise SystemExit("railweave is compiled with CMake, a C compiler and a few libraries. In a checkout, "
                         "`scripts/install-packages build` installs or lists those that are missing.")
    subprocess.run(["cmake", "--build", str(folder), "--target", "railweave", "railweave_shared",
                    "railweave_nccl_net", "--parallel", str(len(os.sched_getaffinity(0)))], check=True)
    return folder / "librailweave.so"


class BuildWithBinaries(build_py):
    def run(self) -> None:
        super().run()
        package = Path(HERE if getattr(self, "editable_mode", False) else self.build_lib, "railweave")
        with tempfile.TemporaryDirectory() as folder:
            library = Path(PREBUILT) if PREBUILT else compile_library(Path(folder))
            shutil.copy(library, package / "librailweave.so")
            if HAS_PROGRAM:
                shutil.copy(library.with_name("railweave"), package)
            if library.with_name(NCCL_PLUGIN).is_file():
                shutil.copy(library.with_name(NCCL_PLUGIN), package)


# By default setuptools would build in build/, which at the checkout's root is CMake's folder.
with tempfile.TemporaryDirectory() as build_base:
    setup(
        name="railweave",
        version="0.2.0",
        description="A simulator of AI clusters' networks, and a PyTorch backend for collectives over multipath UDP",
        license="Apache-2.0",
        python_requires=">=3.9",
        extras_require={"torch": ["torch>=2.6"]},
        packages=["railweave"],
        package_dir={"": os.path.relpath(HERE)},
        package_data={"railweave": ["py.typed"]},
        entry_points={"console_scripts": ["railweave = railweave.__main__:main"] if HAS_PROGRAM else [],
                      "torch.distributed.backends": ["railweave = railweave.registration:register_with_torch"]},
        cmdclass={"build_py": BuildWithBinaries},
        # The library is called through ctypes, so a wheel suits one platform and any version of Python.
        options={"build": {"build_base": build_base}, "bdist_wheel": {"plat_name": sysconfig.get_platform()}},
    )
