"""The PyTorch backend, installed with pip and started by torchrun."""
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "bench"))
from pytorch import MISSING, find_python  # noqa: E402

BINARY = Path(os.environ.get("RAILWEAVE", "build/railweave")).resolve()


@unittest.skipIf(os.environ.get("RAILWEAVE_SANITIZE"), "a sanitized library needs a sanitized program")
@unittest.skipUnless(find_python(), MISSING)
class Torch(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = tempfile.mkdtemp()
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        source = shutil.copytree(ROOT / "python", f"{cls.folder}/source")  # pip leaves files where it builds.
        cls.python("-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", f"{cls.folder}/site",
                   source, RAILWEAVE_LIBRARY=str(BINARY.with_name("librailweave.so")))

    @classmethod
    def python(cls, *argv, **environment):
        done = subprocess.run([find_python(), "-B", *map(str, argv)], capture_output=True, text=True, timeout=200,
                              env={**os.environ, "PYTHONPATH": f"{cls.folder}/site",
                                   "XDG_CONFIG_HOME": f"{cls.folder}/config", **environment})
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def torchrun(self, ranks, *argv, **environment):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        return self.python("-m", "torch.distributed.run", "--nproc-per-node", ranks, "--master-addr", "127.0.0.1",
                           "--master-port", port, *argv, GLOO_SOCKET_IFNAME="lo", **environment)

    def test_every_way_of_training_gives_the_results_of_gloo_and_the_example_learns(self):
        """One launch serves both, since each process takes seconds to import PyTorch."""
        lines = self.torchrun(4, Path(__file__).with_name("torch_training.py"), self.folder).splitlines()
        first, last = (float(line.split()[-1]) for line in lines)
        self.assertLess(last, first / 10)

    def test_operations_and_their_errors(self):
        self.torchrun(3, Path(__file__).with_name("torch_ranks.py"), RAILWEAVE_SHM="0", RAILWEAVE_DEAD_AFTER="2s",
                      XDG_CONFIG_HOME=f"{self.folder}/unused")
        self.assertFalse(Path(self.folder, "unused/railweave").exists())

    def test_torchrun_starts_the_benchmark(self):
        self.assertIn("on 3 ranks", self.torchrun(3, "--no-python", BINARY, "bench", "allreduce", "-e", "64"))


if __name__ == "__main__":
    unittest.main(verbosity=2)
