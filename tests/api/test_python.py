"""railweave.simulate, from the source tree and the library under test."""
import importlib
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("RAILWEAVE", "build/railweave")).resolve()
os.environ.update(PYTHONPATH=str(ROOT / "python"), RAILWEAVE_LIBRARY=str(BINARY.with_name("librailweave.so")))
sys.path.insert(0, os.environ["PYTHONPATH"])
sys.path.insert(0, str(ROOT / "bench"))
railweave, pytorch = importlib.import_module("railweave"), importlib.import_module("pytorch")

SMALL = {"fabric": {"hosts": 8, "hosts_per_leaf": 4, "spines": 2}, "network": {"stack": "uec"},
         "jobs": [{"pattern": "incast", "size": "100KB"}]}

# A congestion control whose `start` hook runs the statement START.
PLUGIN = """#include <railweave/plugin.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void start(void *state, rw_limits *limits) { START; }
static const rw_congestion_ops ops = {{.kind = RW_CONGESTION, .name = "hook", .help = "A test"}, .start = start};
RW_PLUGIN(&ops.module)
"""


def python_with(*modules):
    """An interpreter that has these modules, or None."""
    check = f"import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, {modules})))"
    return next((python for python in (sys.executable, "/usr/bin/python3")
                 if os.path.exists(python) and not subprocess.run([python, "-c", check]).returncode), None)


@unittest.skipIf(os.environ.get("RAILWEAVE_SANITIZE"), "a sanitized library needs a sanitized program")
class Case(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(scratch.name)

    def call(self, *argv, **environment):
        done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=200,
                              env={**os.environ, **environment})
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done

    def script(self, text, python=sys.executable, **environment):
        return self.call(python, "-B", "-c", f"SMALL = {SMALL}\n{text}", **environment)

    def plugin(self, statement):
        Path("hook.c").write_text(PLUGIN.replace("START", statement))
        self.call("cc", "-shared", "-fPIC", f"-I{ROOT}/include", "-o", "hook.so", "hook.c")

    def refusal(self, *arguments, **options):
        with self.assertRaises(railweave.Error) as caught:
            railweave.simulate(*arguments, **options)
        return caught.exception


class Results(Case):
    def test_a_dict_and_a_path_give_the_result_of_the_command(self):
        Path("s.json").write_text(json.dumps(SMALL))
        wanted = json.loads(self.call(BINARY, "run", "s.json", "--seed", 5, "--json").stdout)
        with ThreadPoolExecutor(3) as pool:
            results = pool.map(lambda scenario: railweave.simulate(scenario, {"seed": 5}),
                               [SMALL, "s.json", Path("s.json")] * 2)
        self.assertEqual(list(results), [wanted] * 6)
        self.assertEqual(os.listdir(), ["s.json"])

    def test_values_mean_what_their_text_would(self):
        for key, value, text in [
                ("jobs.0.size", 2e5, "200KB"), ("jobs.0.size", Decimal(4096), "4KiB"),
                ("jobs.0.gpus", range(0, 8, 2), "[0, 2, 4, 6]"), ("jobs.0.gpus", (0, 1, 2), "[0, 1, 2]"),
                ("network.buffer_alpha", 1.125, "1.1250"), ("network.buffer_alpha", Fraction(9, 8), "1.1250"),
                ("network.buffer_alpha", 1e-2, "0.01"), ("fabric.rails", False, "false"), ("faults", None, "[]"),
                ("seed", 2 ** 62 + 1, "4611686018427387905"), ("fabric", {"hosts": 3}, "{hosts: 3}")]:
            with self.subTest(key=key, value=value), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                for folder, given in (("value", value), ("text", text)):
                    railweave.simulate(SMALL, {"network.stack": "roce", key: given}, out=folder)
                self.assertEqual(Path("value/scenario.yaml").read_text(), Path("text/scenario.yaml").read_text())

    def test_a_float_with_three_decimals_is_not_ambiguous(self):
        job = {"model": "llama-7b", "tflops": 1.125}
        scenario = {"engine": "flow", "fabric": {"hosts": 2}, "jobs": [job]}
        self.assertIn("ambiguous", str(self.refusal(scenario, {"jobs.0.tflops": "1.125"})))
        self.assertEqual(railweave.simulate(scenario), railweave.simulate(scenario, {"jobs.0.tflops": "1.1250"}))

    @unittest.skipUnless(python_with("numpy"), "needs numpy")
    def test_numpy_values(self):
        self.script("""import numpy as np, pathlib, railweave
def saved(load, hosts, gpus, rails):
    job = {"pattern": "poisson", "size": 9000, "duration": "9us", "load": load, "gpus": gpus}
    railweave.simulate({**SMALL, "jobs": [job]}, {"fabric.hosts": hosts, "fabric.rails": rails}, "out")
    return pathlib.Path("out/scenario.yaml").read_text()
wanted = saved(0.1, 8, [0, 1, 2], False)
assert saved(np.float32(0.1), np.int64(8), np.arange(3), np.bool_(False)) == wanted
assert saved(np.float64(0.1), np.float64(8), np.arange(3.0), np.array(False)) == wanted""", python_with("numpy"))

    def test_text_stays_text(self):
        rng = Random(1)
        for _ in range(40):
            name = "x" + "".join(rng.choices("[]{}:,#&*!|>'\"%@\\ é\u00a0\U0001f600", k=8)) + "x"
            result = railweave.simulate({"fabric": {"hosts": 2}, "jobs": [
                {"name": name, "pattern": "shift", "size": 1}]})
            self.assertEqual(result["jobs"][0]["name"], name)

    def test_a_path_as_a_value_is_not_yaml(self):
        Path("[sizes]").write_text("0 0\n9000 100\n")
        job = {"pattern": "poisson", "load": 0.5, "duration": "5us"}
        result = railweave.simulate({**SMALL, "jobs": [job]}, {"jobs.0.cdf": Path("[sizes]")})
        self.assertGreater(result["jobs"][0]["bytes"], 0)

    def test_a_warning_is_issued_and_names_its_key(self):
        scenario = {**SMALL, "faults": [{"at": "1s", "switch": "spine0", "kind": "down"}]}
        with self.assertWarnsRegex(UserWarning, r"faults\.0") as caught:
            result = railweave.simulate(scenario)
        self.assertEqual((str(caught.warning), caught.filename), (f"railweave: {result['warnings'][0]}", __file__))

    def test_plugins(self):
        self.call("cc", "-shared", "-fPIC", f"-I{ROOT}/include", "-o", "aimd.so", ROOT / "examples/plugins/aimd.c")
        keys = {"network.congestion": "aimd", "network.aimd.decrease": 0.25}
        self.assertEqual(railweave.simulate(SMALL, keys, "out", [Path("aimd.so")]),
                         json.loads(self.call(BINARY, "run", "out/scenario.yaml", "--plugin", "aimd.so",
                                              "--json").stdout))
        self.assertIn("aimd", str(self.refusal(SMALL, keys)))

    def test_a_decimal_comma_changes_nothing_and_nothing_is_printed(self):
        """Turkish also has a dotless i, which breaks comparisons that ignore case."""
        if not Path("/usr/share/i18n/locales/tr_TR").exists():
            self.skipTest("needs the sources of locales")
        self.call("localedef", "-i", "tr_TR", "-f", "ISO-8859-9", "./comma")
        self.plugin('if (strtod("0.5", NULL) != 0.5) abort()')
        Path("sizes").write_text("0 0\n4000 60.5\n90000 100\n")
        done = self.script("""import locale, pathlib, railweave, warnings
warnings.simplefilter("ignore")
def run(folder):
    jobs = [{"pattern": "poisson", "cdf": "sizes", "load": 0.75, "duration": "20.5us"}]
    keys = {"fabric.hosts": 256, "fabric.LATENCY": "1.5us", "network.CONGESTION": "hook", "jobs": jobs,
            "faults": [{"at": "1.5s", "switch": "spine0", "kind": "down"}]}
    result = railweave.simulate(SMALL, keys, folder, ["hook.so"], threads=2)
    assert result["warnings"]
    return result, {file.name: file.read_bytes() for file in pathlib.Path(folder).iterdir() if file.is_file()}
plain = run("with_point")
locale.setlocale(locale.LC_ALL, "comma")
assert run("with_comma") == plain
assert locale.str(0.5) == "0,5\"""", LOCPATH=os.getcwd())
        self.assertEqual(done.stdout + done.stderr, "")


class Failures(Case):
    def test_bad_input_is_named(self):
        loop = {}
        loop["fabric"] = loop
        for words, scenario, options in [
                ("railweave: fabrik: unknown key 'fabrik'", {**SMALL, "fabrik": {}}, {}),
                ("jobs.1.size: size: 'nan'", {**SMALL, "jobs": [*SMALL["jobs"], {"pattern": "shift",
                                                                                 "size": float("nan")}]}, {}),
                ("set network.stack: unknown stack", SMALL, {"set": {"network.stack": 7}}),
                ("set jobs.0.gpus: a set cannot", SMALL, {"set": {"jobs.0.gpus": {1, 2}}}),
                ("zero byte", SMALL, {"set": {"seed": "1\0002"}}),
                ("zero byte", SMALL, {"out": "a\0b"}),
                ("name is empty", SMALL, {"out": ""}),
                ("set must be a dict", SMALL, {"set": ["seed=2"]}),
                ("threads must be", SMALL, {"threads": -1}),
                ("missing.so", SMALL, {"plugins": "missing.so"}),
                ("missing.yaml", "missing.yaml", {}),
                ("a dict or a path", [SMALL], {}),
                ("fabric", {}, {}),
                ("nested", loop, {})]:
            with self.subTest(words):
                error = self.refusal(scenario, **options)
                self.assertIn(words, str(error))
                self.assertEqual((error.code, error.result), (1, None))

    def test_an_error_can_leave_a_worker_process(self):
        error = self.refusal(SMALL, memory=1000)
        copy = pickle.loads(pickle.dumps(error))
        self.assertEqual((str(copy), copy.code), (str(error), 2))

    def test_out_spares_a_file_of_the_user_unless_forced(self):
        os.mkdir("out")
        Path("out/flows.csv").write_text("mine")
        self.assertIn("flows.csv", str(self.refusal(SMALL, out="out")))
        self.assertEqual(Path("out/flows.csv").read_text(), "mine")
        result = railweave.simulate(SMALL, out="out", force=True)
        self.assertEqual(json.loads(Path("out/result.json").read_text()), result)

    def test_the_result_outlives_a_folder_that_cannot_be_written(self):
        self.plugin('FILE *file = fopen("out/flows.csv", "w"); if (file) fclose(file)')
        error = self.refusal(SMALL, {"network.congestion": "hook"}, "out", ["hook.so"])
        self.assertEqual(error.result["status"], "completed")

    def test_ctrl_c_stops_a_run_and_keeps_what_was_done(self):
        self.plugin("static int sent; if (!sent++) kill(getpid(), SIGINT)")
        self.script("""import signal, railweave
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    railweave.simulate(SMALL, {"engine": "packet", "jobs.0.size": "100TB", "network.congestion": "hook"}, "out",
                       ["hook.so"], threads=1)
    raise SystemExit("it finished")
except KeyboardInterrupt:
    assert railweave.simulate(SMALL)["status"] == "completed\"""")
        self.assertTrue(json.loads(Path("out/result.json").read_text())["interrupted"])

    def test_ctrl_c_is_heeded_while_loading(self):
        """The scenario comes from a pipe that stays open, so loading never ends."""
        os.mkfifo("pipe")
        script = ("import signal, railweave; signal.signal(signal.SIGINT, signal.default_int_handler); "
                  "railweave.simulate('pipe', out='out')")
        with subprocess.Popen([sys.executable, "-B", "-c", script], stderr=subprocess.PIPE, text=True) as child, \
                open("pipe", "w"):
            child.send_signal(signal.SIGINT)
            self.assertIn("KeyboardInterrupt", child.communicate(timeout=100)[1])
        self.assertEqual(os.listdir(), ["pipe"])


class Package(Case):
    @unittest.skipUnless(pytorch.find_python(), pytorch.MISSING)
    def test_the_backend_is_registered_in_either_order_of_imports(self):
        for imports in ("import railweave; railweave.simulate(SMALL); assert 'torch' not in sys.modules; import torch",
                        "import torch, railweave"):
            self.script(f"""import sys; {imports}
import torch.distributed as dist
dist.init_process_group("railweave", store=dist.HashStore(), rank=0, world_size=1)
assert isinstance(dist.group.WORLD, railweave.ProcessGroup)""", pytorch.find_python(), XDG_CONFIG_HOME=os.getcwd())

    def test_the_example_plots_slowdowns_that_rise_with_the_load(self):
        python = python_with("pandas", "matplotlib")
        if not python:
            self.skipTest("needs pandas and matplotlib")
        done = self.call(python, "-B", ROOT / "examples/python/load_sweep.py", MPLBACKEND="agg",
                         MPLCONFIGDIR=os.getcwd())
        rows = [[float(cell) for cell in line.split()[-3:]] for line in done.stdout.splitlines()[2:]]
        self.assertEqual(len(rows), 4)
        for light, medium, heavy in rows:
            self.assertTrue(1 <= light < medium < heavy, done.stdout)
        self.assertEqual(Path("slowdown.png").read_bytes()[:4], b"\x89PNG")


if __name__ == "__main__":
    unittest.main(verbosity=2)
