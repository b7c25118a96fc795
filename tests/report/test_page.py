"""report.html in headless Chromium."""
import re
import unittest

from outputs import EXAMPLES, NAMES, PLAIN, SANITIZED, TIMING, flows
from pages import PageTest

TWO_LEAVES = {"hosts": 8, "hosts_per_leaf": 4, "spines": 2, **TIMING}


class Page(PageTest):
    def test_the_verdict_leads_and_is_the_terminals(self):
        out = self.railweave(EXAMPLES / "why-slow.yaml")
        verdict, seen = out.json()["verdict"], self.look_at(out)
        self.assertEqual(seen["headline"], verdict["headline"])
        self.assertEqual(seen["findings"], [cause["cause"] for cause in verdict["causes"]])
        self.assertEqual(set(seen["findings"]), {"hash collision", "fault", "oversubscription"})
        sentences = [cause[key] for cause in verdict["causes"] for key in ("evidence", "advice")]
        for words in (verdict["headline"], *sentences):
            self.assertIn(words, " ".join(out.printed.split()))
        for title in ("Throughput", "Queue depth", "Pauses", "Marks and drops"):
            self.assertEqual(seen["charts"][title]["faults"], 1)
        self.assertLessEqual({"Flow completion times", "Slowdown by size"}, set(seen["charts"]))
        self.assertEqual(seen["paper"], "rgb(255, 255, 255)")

    def test_picking_a_link_shows_who_shared_it_and_names_stay_text(self):
        fabric = {"topology": "custom", "links": [[f"gpu{i}", NAMES[0]] for i in range(4)], **TIMING}
        jobs = [flows((i + 1, 0, size * 40960), name=NAMES[i]) for i, size in enumerate((5, 3, 2))]
        for engine in ("packet", "flow"):
            out = self.railweave({"engine": engine, "fabric": fabric, "network": PLAIN, "jobs": jobs})
            seen = self.look_at(out, "dark")
            shared = next(pick["cells"] for pick in seen["picks"] if pick["link"] == f"{NAMES[0]} → gpu0")
            self.assertEqual(shared, ["gpu1 → gpu0", NAMES[0], "50%", "gpu2 → gpu0", NAMES[1], "30%",
                                      "gpu3 → gpu0", NAMES[2], "20%"])
            self.assertEqual(seen["paper"], "rgb(20, 23, 28)")

    def test_telemetry_is_shown(self):
        seen = self.look_at(self.railweave(EXAMPLES / "telemetry.yaml", "--set",
                                           "faults=[{link: [right, gpu5], kind: loss, share: 1%}]"))
        self.assertLessEqual({"Pause trees", "Drops", "Followed flows"}, set(seen["sections"]))
        self.assertIn("link loss", seen["cells"])

    def test_a_followed_flow_charts_its_window_rate_and_round_trip(self):
        seen = self.look_at(self.railweave(EXAMPLES / "sawtooth.yaml"))
        for title, unit in (("Window", "KB"), ("Rate", "Gbps"), ("Round trip", "us")):
            self.assertRegex(seen["charts"][title]["tip"], rf"^QP 1: [\d.]+ {unit} at ")
            self.assertIn(f"{title}, the first round trips", seen["charts"])
        seen = self.look_at(self.railweave(EXAMPLES / "sawtooth.yaml", "--set", "network.congestion=dcqcn",
                                           "--set", "network.paths=10"))
        self.assertNotIn("Window", seen["charts"])
        self.assertEqual(seen["charts"]["Rate"]["legend"], ["QP 9", "QP 10"])
        self.assertIn("Window: none", self.browser.evaluate("document.querySelector('main').textContent"))

    def test_a_training_step_shows_its_stages(self):
        seen = self.look_at(self.railweave(EXAMPLES / "training.yaml", "--set", "engine=flow"))
        for title in ("Means over each stage's ranks", "The first rank of each stage, over time"):
            self.assertLessEqual({"stage 0", "stage 3"}, set(seen["charts"][title]["labels"]))
            self.assertRegex(seen["charts"][title]["tip"], "compute: .*\ncommunication: .*\nbubble: ")

    def test_a_training_step_shows_where_its_time_and_memory_go(self):
        """Unsharded, 8 billion weights of 18 bytes are more than an H100 has."""
        job = {"model": "llama3-8b", "parallel": {"context": 2}}
        out = self.railweave({"engine": "flow", "fabric": {"gpu": "H100", "hosts": 4}, "jobs": [job]})
        charts = self.look_at(out)["charts"]
        self.assertLessEqual({"compute", "context", "data", "bubble"}, set(charts["Where the time goes"]["labels"]))
        memory = next(chart for title, chart in charts.items() if "does not fit" in title)
        self.assertLessEqual({"weights", "16.06 GB", "optimizer", "96.36 GB"}, set(memory["labels"]))
        self.assertRegex(out.printed, r"(?s)MFU .*context .*DOES NOT FIT.*weights 16.06 GB")

    def test_goodput_shows_where_a_long_run_goes(self):
        seen = self.look_at(self.railweave({"fabric": {"hosts": 2, **TIMING}, "jobs": [flows((0, 1, 4096))],
                                            "reliability": {"link_mtbf": "1d", "restart": "1h"}}))
        self.assertIn("Goodput: job0", seen["sections"])
        self.assertIn("Where a long run goes", seen["charts"])
        self.assertIn("NIC cable", seen["cells"])

    def test_a_custom_fabric_with_too_many_nics_to_draw_is_folded(self):
        """96 NICs go into 32 boxes of three."""
        fabric = {"topology": "custom", "links": [[f"gpu{i}", "hub"] for i in range(96)]}
        out = self.railweave({"fabric": fabric, "jobs": [flows((0, 95, 1000))]})
        self.assertEqual((out.folder / "report.html").read_text("utf-8").count('"count":3,"first":"gpu'), 32)

    def test_a_pod_is_folded_by_rail_and_plane(self):
        hosts = 256 if SANITIZED else 1920
        out = self.railweave({"fabric": {"topology": "hpn", "hosts": hosts},
                              "jobs": [{"pattern": "permutation", "size": "16KB"}]})
        self.assertLess((out.folder / "report.html").stat().st_size, 1e6)
        seen = self.look_at(out)
        self.assertEqual(set(seen["strips"]), {"plane 0", "plane 1", *(f"rail {i}" for i in range(8))})
        self.assertLessEqual(seen["boxes"], 3 * 32)
        self.assertTrue(all(pick["cells"] for pick in seen["picks"]))

    def test_a_run_without_traffic_or_recording_still_has_a_page(self):
        scenario = {"fabric": {"hosts": 1, "gpus_per_host": 2}, "jobs": [{"collective": "barrier"}],
                    "record": {"enabled": False}}
        self.assertEqual(self.look_at(self.railweave(scenario))["sections"], ["Fabric", "Jobs"])

    def test_a_stalled_job_shows_the_share_that_finished(self):
        """One of four flows goes to a GPU whose cable drops everything."""
        scenario = {"fabric": TWO_LEAVES, "network": {"timeout": "50us", "retries": 1},
                    "jobs": [flows(*((i, i + 4, "40KB") for i in range(4)), name="four"),
                             {"name": "ring", "collective": "allreduce", "algorithm": "ring", "size": "80KB"}],
                    "faults": [{"link": ["gpu7", "leaf1"], "kind": "blackhole"}]}
        for engine in ("packet", "flow"):
            seen = self.look_at(self.railweave({**scenario, "engine": engine}, statuses=(1,)))
            self.assertEqual(seen["charts"]["Flow completion times"]["legend"], ["four, 3 of 4 flows done"])
            self.assertIn("100", seen["charts"]["Flow completion times"]["labels"])
            self.assertRegex(seen["text"], r"stalled with \d\d?(\.\d)?% of its payload")
            self.tab_to("Flow completion times")
            self.assertIn(": 75% at", self.press("End")["tip"])

    def test_busy_links_are_the_busiest_of_a_large_fabric(self):
        """The busy hosts share one leaf, and so one line of the drawing."""
        jobs = [flows(*((i, i + 8, "4MB") for i in range(8)), *((i, i + 1, "1MB") for i in range(32, 512, 32)))]
        out = self.railweave({"engine": "flow", "fabric": {"hosts": 512, "hosts_per_leaf": 16}, "jobs": jobs})
        links = [row for row in out.rows("links.csv") if float(row["utilization"]) > 0.9]
        seen = self.look_at(out)
        self.assertEqual(len(links), 16)
        self.assertEqual({row[0] for row in seen["busy"][:16]}, {f"{row['from']} → {row['to']}" for row in links})
        self.assertEqual(len(seen["busy"]), 16 + 2 * 15)
        self.assertIn("At least 90% busy: 16 of", seen["text"])

    def test_parallel_cables_are_numbered(self):
        seen = self.look_at(self.railweave({"fabric": {**TWO_LEAVES, "spines": 1, "links_per_spine": 2},
                                            "network": {"stack": "uec"}, "jobs": [flows((0, 4, "400KB"))]}))
        self.assertLessEqual({"gpu0 → leaf0", "leaf0 → spine0 #1", "leaf0 → spine0 #2"}, set(seen["cells"]))

    def test_a_dead_cable_shows_no_traffic(self):
        for engine in ("packet", "flow"):
            seen = self.look_at(self.railweave({
                "engine": engine, "fabric": TWO_LEAVES, "network": {"stack": "uec"},
                "jobs": [{"pattern": "shift", "distance": 4, "size": "400KB"}],
                "faults": [{"link": ["leaf0", "spine0"], "kind": "down"}]}))
            self.assertFalse({"leaf0 → spine0", "spine0 → leaf0"} & {row[0] for row in seen["busy"]})
            dead = next(pick for pick in seen["picks"] if "has a fault" in pick["tip"])
            self.assertIn("busiest 0%", dead["tip"])
            self.assertEqual(dead["cells"], [])

    def test_each_fault_is_described_with_its_rate_and_its_end(self):
        faults = [{"link": ["gpu0", "leaf0"], "kind": "slow", "rate": "25Gbps", "at": "10us", "until": "200us"},
                  {"link": ["leaf0", "spine0"], "kind": "loss", "share": "0.5%", "at": "20us"},
                  {"switch": "spine1", "kind": "flap", "period": "4ms", "at": "1s", "until": "2s"}]
        seen = self.look_at(self.railweave({"fabric": TWO_LEAVES, "network": {"stack": "uec"}, "faults": faults,
                                            "jobs": [flows((0, 4, "4MB"))]}))
        for label, words in (("fault 1", "25 Gbps.* from 10 us to 200 us"), ("fault 2", "0.5%.* from 20 us on"),
                             ("fault 3", "4 ms.* from 1 s to 2 s")):
            self.assertRegex(seen["cells"][seen["cells"].index(label) + 1], words)
        self.assertEqual(seen["charts"]["Throughput"]["faults"], 2)

    def test_each_fault_shows_its_own_cost(self):
        """1,000 packets of 4,160 bytes take 332.8 us at 100 Gb/s, and 998.4 us longer at a quarter of that."""
        faults = [{"link": ["gpu2", "leaf0"], "kind": "down"},
                  {"link": ["gpu0", "leaf0"], "kind": "slow", "rate": "25Gbps"}]
        cells = self.look_at(self.railweave({"engine": "flow", "fabric": TWO_LEAVES, "network": PLAIN, "faults": faults,
                                             "jobs": [flows((0, 1, 4096000), name="copy")]}))["cells"]
        self.assertEqual(cells[cells.index("fault 1") + 2], "adds no time")
        cost = re.fullmatch(r"adds (.*) us to copy", cells[cells.index("fault 2") + 2])
        self.assertAlmostEqual(float(cost.group(1)), 998.4, delta=1.5)

    def test_long_names_stay_whole(self):
        switch, job = "x" + "交换机" * 12, "x" + "训练👩\u200d🔬e\u0301" * 8
        fabric = {"topology": "custom", "links": [[f"gpu{i}", switch] for i in range(3)], **TIMING}
        out = self.railweave({"fabric": fabric, "jobs": [flows((1, 0, "1MB"), (2, 0, "1MB"), name=job)],
                              "faults": [{"switch": switch, "kind": "slow", "rate": "10Gbps"}]})
        self.assertNotIn("?", out.printed)
        seen = self.look_at(out)
        self.assertLessEqual({job, f"{switch} → gpu0"}, set(seen["cells"]))
        self.assertNotIn("?", seen["text"])
        label = self.browser.evaluate(f"shortened('{job}', 150)")
        self.assertRegex(label, "^x(训|练|👩\u200d🔬|e\u0301)+…(训|练|👩\u200d🔬|e\u0301)+$")

    def test_every_job_is_shown_and_can_be_told_from_the_others(self):
        for count in (8, 210):
            jobs = [flows((i % 4, 4 + i % 4, 1000 * (i + 1)), name=f"job{i}") for i in range(count - 1)]
            jobs.append(flows((4, 0, 1000), name="job0"))
            names = ["job0 (jobs.0)", *(f"job{i}" for i in range(1, count - 1)), f"job0 (jobs.{count - 1})"]
            seen = self.look_at(self.railweave({"engine": "flow", "fabric": TWO_LEAVES, "jobs": jobs}))
            charts = [chart for title, chart in seen["charts"].items() if title.startswith("Flow completion")]
            self.assertCountEqual([name for chart in charts for name in chart["legend"]], names)
            self.assertLessEqual(set(names), set(seen["cells"]))
            for chart in charts:
                self.assertEqual({len(set(chart["colours"])), len(set(chart["dashes"]))}, {len(chart["legend"])})

    def test_the_flow_engine_shows_nothing_that_it_did_not_measure(self):
        seen = self.look_at(self.railweave(EXAMPLES / "why-slow.yaml", "--set", "engine=flow"))
        self.assertIn("The flow engine does not measure queues, pauses, marks, or drops.", seen["text"])
        self.assertNotRegex(seen["text"], r"\d (marked|pauses|packets sent)|Deepest queue|Queue depth|Paused")

    def test_tab_reaches_every_picture_and_button_visibly(self):
        for example in ("why-slow.yaml", "training.yaml"):
            self.open(self.railweave(EXAMPLES / example, "--set", "engine=flow"))
            count = self.browser.evaluate("all('.picture > svg, button, summary').length")
            self.assertGreater(count, 10)
            for _ in range(count):
                stop = self.press("Tab")
                self.assertTrue(stop["name"] and stop["isOutlined"] and stop["isInView"], stop)
                self.assertEqual(bool(stop["tip"]), stop["isPicture"], stop)
                if stop["isPicture"]:
                    self.assertTrue(self.press("End")["tip"], stop)
                    self.assertEqual(self.press("Home")["tip"], stop["tip"])
                    self.assertFalse(self.press("Escape")["tip"])

    def test_the_keyboard_picks_links_and_reads_values(self):
        fabric = {"hosts": 4, **TIMING}
        self.open(self.railweave({"engine": "flow", "fabric": fabric, "jobs": [flows((0, 1, "2MB"), (2, 1, "1MB"))]}))
        self.assertIn("gpu1 ↔ leaf0", self.tab_to("The fabric, coloured by load")["tip"])
        self.assertIn("gpu0 ↔ leaf0", self.press("ArrowRight", "Enter")["tip"])
        self.assertEqual(self.browser.evaluate("texts('#link h3')"), ["gpu0 → leaf0"])
        self.assertEqual(self.press("ArrowDown")["tip"], "leaf0")
        self.assertEqual(self.press("Tab")["name"], "leaf0 → gpu0")
        self.assertEqual(self.press("Enter")["name"], "leaf0 → gpu0", "the focus follows to the link's heading")
        self.assertEqual(self.press("Tab")["name"], "gpu0 → leaf0")
        self.assertIn("50% at", self.tab_to("Flow completion times")["tip"])
        self.assertIn("100% at", self.press("ArrowRight")["tip"])

    def test_compare_has_a_bar_with_its_spread_for_each_row(self):
        out = self.railweave(EXAMPLES / "why-slow.yaml", "--vary", "network.stack=roce,uec", "--seeds", "2", "--set",
                             "jobs.0.size=1MB", "--set", "faults=[]", "--set", "fabric.spines=8", command="compare")
        seen = self.look_at(out)
        self.assertIn("The fastest is network.stack=uec", seen["headline"])
        self.assertEqual(seen["charts"]["network.stack"]["spreads"], 2)
        self.assertIn("hash collision", seen["cells"])

    def test_explain_has_both_curves(self):
        log = self.scratch() / "all_reduce.txt"
        rows = []
        for size in (1024, 2**20, 2**26):
            time = 20 + size / 5e3
            rows.append(f"{size} {size // 4} float sum -1" + 2 * f" {time} {size / time / 1e3} {size / time / 1e3} 0")
        ranks = [f"#  Rank {rank} Group 0 Pid 1 on host{rank} device 0 [0x01] GPU" for rank in range(2)]
        log.write_text("\n".join(ranks + rows) + "\n")
        out = self.railweave({"fabric": {"hosts": 2, **TIMING}, "engine": "flow"}, log, "--collective", "allreduce",
                             command="explain")
        seen = self.look_at(out)
        self.assertIn(seen["headline"], out.printed)
        self.assertEqual(seen["charts"]["Bus bandwidth"]["curves"], 2)
        self.assertIn("measured: 229.7 us at 1.049 MB", seen["charts"]["Time"]["tip"])
        out = self.railweave({"fabric": {"hosts": 2, **TIMING}, "engine": "flow"}, log, "--collective", "allreduce",
                             "--fit", command="explain")
        self.assertEqual(self.look_at(out)["charts"]["Bus bandwidth"]["curves"], 3)


if __name__ == "__main__":
    unittest.main()
