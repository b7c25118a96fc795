"""Finds a Python that has PyTorch 2, for the benchmarks and tests."""
from __future__ import annotations

import functools
import os
import subprocess
import sys
from pathlib import Path

INSTALLED = Path(__file__).resolve().parents[1] / "build-torch/bin/python"
MISSING = "needs PyTorch 2.13 or later: run `scripts/install-packages torch`, or name a Python in TORCH_PYTHON"
# It reads the version without importing PyTorch, which takes seconds.
CHECK = """import importlib.metadata
assert [int(part) for part in importlib.metadata.version("torch").split(".")[:2]] >= [2, 13]"""


@functools.cache
def find_python() -> str | None:
    """TORCH_PYTHON is taken on trust, so that a wrong one fails and does not skip."""
    return os.environ.get("TORCH_PYTHON") or next(
        (python for python in (str(INSTALLED), sys.executable)
         if os.path.exists(python) and not subprocess.run([python, "-c", CHECK], capture_output=True).returncode), None)
