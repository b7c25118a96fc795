"""railweave bench, and the installed library, as a user meets them."""
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BINARY = Path(os.environ.get("RAILWEAVE", "build/railweave")).resolve()
EXAMPLES = Path(__file__).resolve().parents[2] / "examples/live"
SANITIZED = os.environ.get("RAILWEAVE_SANITIZE")
QUICK = ("-n", "1", "-w", "0")


def call(*argv, status=0, **environment):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=200,
                          env={**os.environ, **environment})
    assert done.returncode == status, f"{argv} gave {done.returncode}: {done.stdout} {done.stderr}"
    return done


def bench(*options, **settings):
    return call(BINARY, "bench", *options, **settings)


class Bench(unittest.TestCase):
    def test_the_table_has_the_columns_and_factors_of_nccl_tests(self):
        factors = {"allreduce": 4 / 3, "allgather": 2 / 3, "reducescatter": 2 / 3, "alltoall": 2 / 3,
                   "alltoallv": 2 / 3, "broadcast": 1, "reduce": 1, "sendrecv": 1}
        for collective, factor in factors.items():
            options = (collective, "--ranks", 3, "-b", 12, "-e", "768K", "-f", 256, "-r", 2, *QUICK)
            lines = bench(*options).stdout.splitlines()
            rows = [line.split() for line in lines if not line.startswith("#")]
            self.assertEqual([(row[0], row[2], row[8], row[12]) for row in rows],
                             [(str(size), "float", "0", "0") for size in (12, 3072, 786432)])
            self.assertIn("# Out of bounds values : 0 OK", lines)
            row = json.loads(bench(*options, "--json").stdout)["rows"][-1]
            self.assertAlmostEqual(row["algbw_GBps"] * row["time_us"] * 1e3 / 786432, 1, 4)
            self.assertAlmostEqual(row["busbw_GBps"] / row["algbw_GBps"], factor, 4)

    def test_every_type_and_reduction(self):
        types = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
        reductions = ("sum", "prod", "min", "max", "avg")
        cases = [(name, reductions[index % 5]) for index, name in enumerate(types)]
        for name, op in cases + [(name, op) for name in ("half", "bf16", "float", "double") for op in reductions]:
            result = json.loads(bench("allreduce", "--ranks", 3, "-b", 8, "-e", "100K", "-f", 101, "-d", name, "-o", op,
                                      "--json", *QUICK).stdout)
            self.assertEqual([row["wrong"] for row in result["rows"]], [0, 0, 0], (name, op))

    def mechanisms(self, **choice):
        done = bench("allreduce", "--ranks", 2, "-b", "1M", "-e", "1M", "--json", *QUICK, RAILWEAVE_SHM="0",
                     **{f"RAILWEAVE_{key.upper()}": name for key, name in choice.items()})
        result = json.loads(done.stdout)
        self.assertEqual((result["rows"][0]["wrong"], done.stderr), (0, ""), choice)
        return result["balance"], result["congestion"]

    def test_mechanisms_are_chosen_by_name_or_by_stack(self):
        self.assertEqual(self.mechanisms(), ("soonest", "swift"))
        self.assertEqual(self.mechanisms(stack="uec"), ("reps", "nscc"))
        self.assertEqual(self.mechanisms(stack="mrc", congestion="dctcp"), ("health", "dctcp"))
        self.assertEqual(self.mechanisms(stack="solar", congestion="swift"), ("latency", "swift"))
        for pair in (("ecmp", "none"), ("spray", "timely"), ("bitmap", "dcqcn"), ("soonest", "nscc")):
            self.assertEqual(self.mechanisms(balance=pair[0], congestion=pair[1]), pair)

    def test_a_mechanism_that_needs_more_than_udp_is_refused_by_name(self):
        needs = {"CONGESTION": {"dgsq": "lossless", "hpcc": "telemetry", "csig": "telemetry", "telemetry": "switches",
                                "rccc": "credit", "nscc-rccc": "credit", "nsc": "did you mean 'nscc'"},
                 "BALANCE": {"disjoint": "hash", "global": "controller", "adaptive": "forwarding",
                             "container": "forwarding", "flowlet": "forwarding", "pinned": "forwarding",
                             "port": "forwarding", "swift": "use one of: ecmp, latency"},
                 "STACK": {"roce": "lossless", "hpn": "lossless", "eflops": "lossless", "spectrum-x": "lossless",
                           "gse": "lossless", "infiniband": "lossless", "solar": "hpcc", "UEC": "did you mean 'uec'"}}
        for key, cases in needs.items():
            for name, need in cases.items():
                said = bench("allreduce", "--ranks", 2, status=2, **{f"RAILWEAVE_{key}": name}).stderr
                for words in (f"RAILWEAVE_{key}", name, need):
                    self.assertIn(words, said)

    def test_a_mechanism_that_shared_memory_leaves_idle_warns(self):
        said = bench("allreduce", "--ranks", 2, "-e", 8, *QUICK, RAILWEAVE_BALANCE="reps").stderr
        self.assertEqual(said.count("has no effect"), 1)

    def test_local_ranks_need_no_home(self):
        self.assertIn("0 OK", bench("allreduce", "--ranks", 2, "-e", 8, *QUICK, HOME="", XDG_CONFIG_HOME="").stdout)

    def test_bad_input_says_what_is_wrong(self):
        for options, text in {"": "needs a collective", "alreduce": "did you mean 'allreduce'",
                              "reduce -d flaot": "did you mean 'float'", "reduce -b": "needs a value",
                              "reduce -b 2M -e 1M": "-b must not", "reduce --ranks 0": "--ranks",
                              "reduce --duration 5": "unit", "reduce --ranks 2 -r 2": "-r must be",
                              "reduce --rank 2": "did you mean '--ranks'"}.items():
            self.assertIn(text, bench(*options.split(), status=2).stderr)
        self.assertIn("'nope0'", bench("reduce", "--ranks", 2, status=2, RAILWEAVE_INTERFACES="nope0").stderr)

    @unittest.skipIf(SANITIZED or not shutil.which("mpirun"), "needs mpirun, and no sanitizer")
    def test_mpirun_starts_it(self):
        with tempfile.TemporaryDirectory() as config:
            done = call("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 3, BINARY, "bench", "allreduce", "-e",
                        64, "--json", *QUICK, XDG_CONFIG_HOME=config)
        self.assertEqual(json.loads(done.stdout)["ranks"], 3)

    @unittest.skipIf(SANITIZED, "a sanitized library needs a sanitized program")
    def test_the_installed_library_serves_cmake_and_pkg_config(self):
        with tempfile.TemporaryDirectory() as prefix:
            call("cmake", "--install", BINARY.parent, "--prefix", prefix)
            call("cmake", "-S", EXAMPLES, "-B", f"{prefix}/b", f"-DCMAKE_PREFIX_PATH={prefix}")
            call("cmake", "--build", f"{prefix}/b")
            library = next(Path(prefix).rglob("librailweave.so"))
            flags = call("pkg-config", "--cflags", "--libs", "railweave",
                         PKG_CONFIG_PATH=str(library.parent / "pkgconfig")).stdout.split()
            call("cc", EXAMPLES / "allreduce.c", "-o", f"{prefix}/b/plain", *flags)
            for program in ("allreduce", "allreduce_static", "plain"):
                self.assertEqual(call(f"{prefix}/b/{program}", LD_LIBRARY_PATH=str(library.parent)).stdout,
                                 "rank 0 counts 1\n")
            exported = [line.split()[-1] for line in call("nm", "-D", "--defined-only", library).stdout.splitlines()]
            public = ("rw_comm_", "rw_sim_", "RAILWEAVE_")
            self.assertEqual([name for name in exported if not name.startswith(public)], [])


if __name__ == "__main__":
    unittest.main(verbosity=2)
