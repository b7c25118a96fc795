"""Takes the verdict's advice, in a scenario built for each cause. Every setting that it names must save time."""
import copy
import json
import os
import re
import subprocess
import unittest

from outputs import PLAIN, TIMING, OutputTest, flows

# Values for the settings of which the advice gives only the direction.
DIRECTIONS = {
    "a faster fabric.host_link": "400Gbps",
    "a faster fabric.nvlink": "1000Gbps",
    "a larger jobs.0.weight": "10",
    "a larger network.buffer": "64MB",
    "a larger network.queue": "4MB",
    "a longer network.timeout": "1ms",
    "a lower fabric.latency": "100ns",
    "a lower jobs.0.load": "10%",
    "a lower jobs.0.skew": "0.1",
    "a lower network.step_latency": "0",
    "a shorter network.convergence": "10us",
    "more fabric.spine_uplinks": "4",
    "more fabric.spines": "4",
    "more network.paths": "2",
}
MODEL = {"layers": 2, "hidden": 512, "ffn": 2048, "heads": 8, "sequence": 512, "vocabulary": 1024}


def clos(hosts, **keys):
    return {"hosts": hosts, **TIMING, **keys}


def shift(stack, *faults, **network):
    """Each of 12 hosts sends to the next leaf."""
    return {"fabric": clos(12, hosts_per_leaf=4), "network": {"stack": stack, **network},
            "jobs": [{"pattern": "shift", "distance": 4, "size": "2MB"}],
            "faults": [{"link": ["leaf0", "spine0"], **fault} for fault in faults]}


def settings_in(alternative):
    """Those before the first comma and space; a reason follows it."""
    words = alternative.split(", ")[0]
    if words in DIRECTIONS:
        return [f"{words.split()[-1]}={DIRECTIONS[words]}"]
    return re.findall(r"[\w.]+=\S+", words)


class Advice(OutputTest):
    def result(self, scenario, settings=()):
        path = self.scratch() / "s.yaml"
        path.write_text(json.dumps({"engine": "packet", **scenario}))
        options = [word for setting in settings for word in ("--set", setting)]
        done = subprocess.run([os.environ["RAILWEAVE"], "run", path, "--json", *options], capture_output=True,
                              encoding="utf-8")
        self.assertIn(done.returncode, (0, 1), done.stderr)
        return json.loads(done.stdout)

    def follow(self, cause, scenario, *expected, measure=lambda job: job["time_us"]):
        """`expected` are the keys that the advice must name, in order. Returns the finding."""
        before = self.result(scenario)
        findings = [finding for finding in before["verdict"]["causes"] if finding["cause"] == cause]
        self.assertTrue(findings, before["verdict"])
        finding, keys = findings[0], []
        job = [job["name"] for job in before["jobs"]].index(finding["job"])
        for settings in filter(None, map(settings_in, finding["advice"].split("; or "))):
            keys.append(settings[0].split("=")[0])
            changed = copy.deepcopy(scenario)
            if keys[-1] == "fabric.remove_links":
                del changed["faults"]
            with self.subTest(settings=settings, scenario=scenario):
                after = self.result(changed, settings)["jobs"][job]
                self.assertEqual(after["status"], "completed")
                self.assertLess(measure(after), 0.97 * measure(before["jobs"][job]))
        self.assertEqual(keys, list(expected), finding)
        return finding

    def test_collision(self):
        self.follow("hash collision", shift("roce"), "network.stack", "network.balance")
        self.follow("hash collision", shift("uec", balance="ecmp"), "network.balance", "network.balance")

    def test_polarised_hashes(self):
        fabric = clos(32, hosts_per_leaf=8, hosts_per_pod=16, spines=4, spine_uplinks=4, cores=16,
                      fabric_link="200Gbps")
        self.follow("hash collision", {"fabric": fabric, "network": {"hash": "shared", "paths": 8, **PLAIN},
                                       "jobs": [{"pattern": "shift", "distance": 16, "size": "1MB"}]},
                    "network.hash", "network.stack", "network.balance")

    def test_incast(self):
        self.follow("incast", {"fabric": clos(5), "network": PLAIN, "jobs": [{"pattern": "incast", "size": "1MB"}]},
                    "fabric.host_link")

    def test_incast_that_leaves_the_link_idle(self):
        self.follow("incast", {"fabric": {"hosts": 3}, "jobs": [{"pattern": "incast", "size": "20MB"}],
                               "network": {"ecn": ["10KB", "20KB"], "ecn_probability": 1}}, "network.stack")

    def test_pause_spreading(self):
        links = [["gpu0", "right"], ["gpu1", "right"], ["gpu2", "left"], ["gpu3", "left"], ["left", "right"],
                 ["right", "gpu4"], ["right", "gpu5"]]
        jobs = [{"pattern": "incast", "gpus": [4, "0-2"], "size": "4MB"}, flows((3, 5, "2MB"), start="100us")]
        scenario = {"fabric": {"topology": "custom", "links": links, **TIMING}, "jobs": jobs}
        self.follow("pause spreading", {**scenario, "network": {"buffer": "4MB", **PLAIN}},
                    "network.congestion", "network.stack")
        self.follow("pause spreading", {**scenario, "network": {"buffer": "1MB"}}, "network.buffer", "network.stack")

    def test_oversubscription(self):
        scenario = {"network": {"stack": "spectrum-x"}, "jobs": [{"pattern": "shift", "distance": 4, "size": "1MB"}]}
        self.follow("oversubscription", {**scenario, "fabric": clos(8, hosts_per_leaf=4, spines=1)}, "fabric.spines")
        self.follow("oversubscription", {**scenario, "fabric": clos(8, hosts_per_leaf=2, hosts_per_pod=4, spines=2,
                                                                    spine_uplinks=1, cores=2)}, "fabric.spine_uplinks")

    def test_a_cable_that_corrupts(self):
        rare, often = {"kind": "loss", "share": "1%"}, {"kind": "loss", "share": "20%"}
        self.follow("loss", shift("eflops", rare), "network.link_retry")
        self.follow("loss", shift("eflops", often), "network.recovery", "network.link_retry")
        self.follow("loss", shift("eflops", rare, recovery="selective"), "network.selective.gap_detection",
                    "network.link_retry")

    def test_full_queues(self):
        scenario = {"fabric": clos(4), "jobs": [{"pattern": "incast", "size": "1MB"}]}
        self.follow("loss", {**scenario, "network": {"overflow": "drop", "queue": "32KB", **PLAIN}},
                    "network.recovery", "network.overflow")

    def test_reordering(self):
        self.follow("loss", shift("roce", balance="spray"), "network.recovery")

    def test_a_slow_cable(self):
        slow = {"kind": "slow", "rate": "10Gbps"}
        self.follow("fault", shift("hpn", slow), "network.stack", "fabric.remove_links")
        self.follow("fault", shift("eflops", slow), "network.stack", "fabric.remove_links")

    def test_a_cable_that_is_better_than_none(self):
        """Three and three quarters of four cables are more than three."""
        self.follow("fault", shift("spectrum-x", {"kind": "slow", "rate": "75Gbps"}))

    def test_a_dead_cable(self):
        for stack in "hpn", "spectrum-x":
            self.follow("fault", shift(stack, {"kind": "blackhole"}), "network.stack", "fabric.remove_links")
            self.follow("fault", shift(stack, {"kind": "down", "at": "20us"}), "network.stack", "network.convergence")
        self.follow("fault", shift("hpn", {"kind": "flap", "period": "100us"}), "network.stack", "fabric.remove_links")

    def test_the_only_cable_of_a_nic(self):
        self.follow("fault", {"fabric": clos(2), "network": {"stack": "hpn"}, "jobs": [flows((0, 1, "2MB"))],
                              "faults": [{"link": ["gpu0", "leaf0"], "kind": "down", "at": "20us"}]},
                    "fabric.ports_per_nic")

    def test_latency(self):
        ring = {"collective": "allreduce", "size": 1024, "algorithm": "ring"}
        self.follow("latency", {"fabric": clos(16), "jobs": [ring]},
                    "jobs.0.algorithm", "network.step_latency", "fabric.latency")

    def test_a_barrier_has_no_size(self):
        finding = self.follow("latency", {"fabric": clos(2), "jobs": [{"collective": "barrier"}]},
                              "network.step_latency", "fabric.latency")
        self.assertTrue(finding["evidence"].endswith("takes 1 step"), finding)
        self.assertNotIn("larger", finding["advice"])

    def test_idle_port(self):
        self.follow("idle NIC port", {"fabric": {"topology": "hpn", "hosts": 2}, "jobs": [flows((0, 8, "8MB"))]},
                    "network.paths")

    def test_other_jobs(self):
        self.follow("other jobs", {"fabric": clos(3), "network": {"stack": "spectrum-x"},
                                   "jobs": [flows((1, 0, "1MB")), flows((2, 0, "4MB"))]}, "jobs.0.weight")

    def test_exposed_communication(self):
        job = {"model": MODEL, "microbatches": 1, "tflops": 20}
        self.follow("exposed communication", {"fabric": clos(2), "jobs": [{**job, "parallel": {"data": 2},
                                                                           "bucket": "1GB"}]}, "fabric.host_link")
        self.follow("exposed communication", {"fabric": clos(1, gpus_per_host=2, nvlink="100Gbps"),
                                              "jobs": [{**job, "parallel": {"tensor": 2}}]}, "fabric.nvlink")

    def test_expert_imbalance(self):
        job = {"model": {**MODEL, "experts": 4, "top_k": 2}, "parallel": {"expert": 4}, "microbatches": 1,
               "tflops": 1, "skew": 0.8}
        self.follow("expert imbalance", {"engine": "flow", "fabric": clos(4), "jobs": [job]}, "jobs.0.skew")

    def test_slowed_flows(self):
        job = {"pattern": "poisson", "size": "200KB", "load": "80%", "duration": "3ms"}
        self.follow("slowed flows", {"fabric": clos(4), "jobs": [job]}, "jobs.0.load",
                    measure=lambda job: job["flow_slowdown"]["mean"])


if __name__ == "__main__":
    unittest.main()
