"""The files for SONiC, Cumulus Linux and netplan say what the plan's tables say."""
import configparser
import ipaddress
import json
import random
import shutil
import subprocess
import unittest
from pathlib import Path

from planning import SANITIZED, SMALL, Case, custom, random_design

try:
    import yaml
except ImportError:
    yaml = None

NETPLAN = Path("/usr/libexec/netplan/generate")
needs_yaml = unittest.skipUnless(yaml, "PyYAML is not installed")


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), f"a key is repeated among {[key for key, _ in pairs]}"
    return dict(pairs)


def plain(node):
    """A YAML node as dictionaries, lists and the texts that were written."""
    if isinstance(node, yaml.MappingNode):
        return without_repeats([(key.value, plain(value)) for key, value in node.value])
    return [plain(item) for item in node.value] if isinstance(node, yaml.SequenceNode) else node.value


class Equipment(Case):
    def sonic(self, switch):
        return json.loads((self.out / f"sonic/{switch}.json").read_text(), object_pairs_hook=without_repeats)

    def cumulus(self, switch):
        return plain(yaml.compose((self.out / f"cumulus/{switch}.yaml").read_text()))[0]["set"]

    def designs(self):
        """Plans random designs on random stacks, one after the other."""
        for seed in range(3 if SANITIZED else 8):
            draw = random.Random(seed)
            fabric, site = random_design(draw)
            site.update(point_to_point=draw.random() < 0.5, cable={"breakout": draw.random() < 0.5})
            self.plan(fabric, site=site, network={"stack": draw.choice(["roce", "spectrum-x", "uec", "solar"])})
            yield f"seed {seed}"

    def switches(self):
        """The last switch of each role."""
        return {row["role"]: row for row in self.rows("devices.csv") if row["loopback"]}.values()

    def ports_of(self, switch):
        """By port: its rate, and the device and port at the other end."""
        return {c[f"{near}_port"]: (float(c["gbps"]), c[f"{far}_device"], c[f"{far}_port"])
                for c in self.rows("cables.csv") for near, far in ("ab", "ba") if c[f"{near}_device"] == switch}

    def server_at(self, device, port):
        """The address and gateway of a server's port, or None for a switch."""
        bonds = {(row["host"], row["host_port"]): row["host_bond"] for row in self.rows("dual-tor.csv")}
        return next(((row["address"].split("/")[0], row["gateway"]) for row in self.rows("hosts/addresses.csv")
                     if (row["device"], row["interface"]) == (device, bonds.get((device, port), port))), None)

    def queues_of(self, switch):
        return {row["port"]: row for row in self.rows("qos.csv") if row["device"] == switch}


class Sonic(Equipment):
    def check_routing(self, tables, switch, name, far):
        server = self.server_at(*far)
        if not server:
            self.assertEqual(tables["BGP_NEIGHBOR"][f"default|{name}"]["name"], far[0])
            self.assertEqual(tables["BGP_GLOBALS"]["default"]["local_asn"], switch["as_number"])
            return
        for table in "PORTCHANNEL_MEMBER", "VLAN_MEMBER":
            name = next((key.split("|")[0] for key in tables.get(table, {}) if key.endswith("|" + name)), name)
        prefix, = [ipaddress.ip_interface(key.split("|")[1]) for table in tables if table.endswith("INTERFACE")
                   for key in tables[table] if key.startswith(name + "|")]
        self.assertEqual(str(prefix.ip), server[1])
        self.assertIn(ipaddress.ip_address(server[0]), prefix.network)
        if prefix.network.prefixlen != 31:
            self.assertEqual(tables["STATIC_ROUTE"][f"default|{server[0]}/32"], {"ifname": name})

    def check_queues(self, tables, name, row):
        profile = tables["BUFFER_PROFILE"].get(tables["BUFFER_PG"].get(f"{name}|3", {}).get("profile"), {})
        self.assertEqual(profile.get("xoff", ""), row["pfc_headroom_bytes"])
        self.assertEqual("pfc_enable" in tables["PORT_QOS_MAP"][name], bool(row["pfc_headroom_bytes"]))
        wred = tables.get("WRED_PROFILE", {}).get(tables["QUEUE"].get(f"{name}|3", {}).get("wred_profile"), {})
        self.assertEqual([wred.get(f"green_{end}_threshold", "") for end in ("min", "max")],
                         [row["ecn_low_bytes"], row["ecn_high_bytes"]])
        if wred:
            self.assertEqual(int(wred["green_drop_probability"]) / 100, float(row["ecn_probability"]))

    def test_any_design_agrees_with_the_tables(self):
        for seed in self.designs():
            for switch in self.switches():
                with self.subTest(seed, switch=switch["device"]):
                    tables, queues = self.sonic(switch["device"]), self.queues_of(switch["device"])
                    ports = self.ports_of(switch["device"])
                    self.assertEqual({port["alias"]: int(port["speed"]) / 1000 for port in tables["PORT"].values()},
                                     {name: port[0] for name, port in ports.items()})
                    lanes = [lane for port in tables["PORT"].values() for lane in port["lanes"].split(",")]
                    self.assertEqual(len(set(lanes)), len(lanes))
                    for profile in tables.get("BUFFER_PROFILE", {}).values():
                        self.assertIn(profile["pool"], tables["BUFFER_POOL"])
                    for name, port in tables["PORT"].items():
                        self.check_routing(tables, switch, name, ports[port["alias"]][1:])
                        if queues:
                            self.check_queues(tables, name, queues[port["alias"]])

    def test_a_stated_buffer_is_divided_among_the_pool_and_the_ports(self):
        self.plan(SMALL, network={"buffer": "16MB", "buffer_alpha": 0.25})
        tables = self.sonic("leaf0")
        profiles = [tables["BUFFER_PROFILE"][group["profile"]] for group in tables["BUFFER_PG"].values()]
        self.assertEqual(int(tables["BUFFER_POOL"]["ingress_lossless_pool"]["size"]) +
                         sum(int(profile["size"]) for profile in profiles), 16000000)
        self.assertEqual({profile["dynamic_th"] for profile in profiles if "xoff" in profile}, {"-2"})

    def test_only_a_trimming_stack_trims(self):
        for stack, action in ("uec", "trim"), ("solar", None):
            self.plan(SMALL, network={"stack": stack, "queue": "500KB"})
            tables = self.sonic("leaf0")
            profile = tables["BUFFER_PROFILE"][tables["BUFFER_QUEUE"]["Ethernet0|3"]["profile"]]
            self.assertEqual((profile["static_th"], profile.get("packet_discard_action")), ("500000", action))
            self.assertEqual("SWITCH_TRIMMING" in tables, bool(action))

    def test_breakouts_are_named_as_on_a_chip_of_64_cages(self):
        """HPN's leaf has 32 cages of 4 x 200G, kept for its hosts, and then 30 of 2 x 400G."""
        self.plan({"topology": "hpn", "hosts": 5, "gpus_per_host": 1, "spines": 60}, site={"cable": {"breakout": True}})
        ports = self.sonic("leaf0")["PORT"]
        self.assertEqual([(ports[name]["alias"], ports[name]["lanes"]) for name in ("Ethernet6", "Ethernet492")],
                         [("swp1s3", "6,7"), ("swp62s1", "492,493,494,495")])
        self.assertEqual(self.sonic("leaf0")["BREAKOUT_CFG"]["Ethernet8"], {"brkout_mode": "4x200G"})

    def test_real_port_names_give_the_lanes(self):
        for names, lanes in ((("Ethernet20", "Ethernet16"), {"Ethernet16": 4, "Ethernet20": 4}),
                             (("etp3a", "etp3d"), {"Ethernet16": 2, "Ethernet22": 2}),
                             (("swp9s1", "swp2"), {"Ethernet68": 4, "Ethernet8": 8}),
                             (("swp9s1", "swp9"), {"Ethernet0": 4, "Ethernet4": 4}),
                             (("swp9s", "1e3"), {"Ethernet0": 4, "Ethernet4": 4})):
            (self.dir / "list.csv").write_text("a_device,a_port,b_device,b_port\n" + "".join(
                f"node{n},ens1,tor,{name}\n" for n, name in enumerate(names)))
            self.plan({"file": "list.csv"})
            ports = self.sonic("tor")["PORT"]
            self.assertEqual({name: len(port["lanes"].split(",")) for name, port in ports.items()}, lanes)
            self.assertEqual({port["alias"] for port in ports.values()}, set(names))


@needs_yaml
class Cumulus(Equipment):
    def check_queues(self, config, interface, row):
        ecn = config["qos"]["congestion-control"][interface["qos"]["congestion-control"]["profile"]]
        self.assertEqual([ecn["traffic-class"]["3"].get(f"{end}-threshold", "") for end in ("min", "max")],
                         [row["ecn_low_bytes"], row["ecn_high_bytes"]])
        self.assertEqual(config["qos"]["roce"]["mode"], "lossless" if row["pfc_headroom_bytes"] else "lossy")
        if row["pfc_headroom_bytes"]:
            pfc = config["qos"]["pfc"][interface["qos"]["pfc"]["profile"]]
            self.assertEqual(int(pfc["port-buffer"]) - int(pfc["xoff-threshold"]), int(row["pfc_headroom_bytes"]))

    def check_port(self, config, name, port, row):
        interfaces, router = config["interface"], config["vrf"]["default"]["router"]
        self.assertEqual(interfaces[name]["link"]["speed"], f"{port[0]:g}G")
        cage, _, part = name[3:].partition("s")
        if part:
            parts, = interfaces[f"swp{cage}"]["link"]["breakout"]
            self.assertEqual(int(parts[0]), min(800 // port[0], 8))
        server = self.server_at(*port[1:])
        self.assertEqual(name in router["bgp"].get("neighbor", {}), not server)
        name = next((bond for bond in interfaces if name in interfaces[bond].get("bond", {}).get("member", {})), name)
        if server and f"{server[1]}/31" not in interfaces[name]["ip"]["address"]:
            self.assertEqual(list(interfaces[name]["ip"]["address"]), [f"{server[1]}/32"])
            self.assertEqual(list(router["static"][f"{server[0]}/32"]["via"]), [name])
        if row:
            self.check_queues(config, interfaces[name], row)

    def test_any_design_agrees_with_the_tables(self):
        for seed in self.designs():
            for switch in self.switches():
                with self.subTest(seed, switch=switch["device"]):
                    config, queues = self.cumulus(switch["device"]), self.queues_of(switch["device"])
                    self.assertEqual(config["router"]["bgp"]["autonomous-system"], switch["as_number"])
                    for name, port in self.ports_of(switch["device"]).items():
                        self.check_port(config, name, port, queues.get(name))

    def test_the_stack_chooses_adaptive_routing_trimming_and_the_hash(self):
        for stack, adapts, trims in ("spectrum-x", True, False), ("uec", False, True), ("roce", False, False):
            self.plan(SMALL, network={"stack": stack, "hash": "shared" if trims else "independent"})
            leaf, spine = self.cumulus("leaf0"), self.cumulus("spine0")
            self.assertEqual(("adaptive-routing" in leaf["router"], "packet-trim" in leaf["interface"]["swp3"]),
                             (adapts, trims))
            self.assertEqual(leaf["system"]["forwarding"]["hash-seed"] == spine["system"]["forwarding"]["hash-seed"],
                             trims)

    def test_names_that_look_like_values_stay_text(self):
        (self.dir / "i.csv").write_text("device,port,name\nhost0,nic0p0,off\nhost1,nic0p0,0x10\n")
        self.plan(custom(["gpu0", "no"], ["gpu1", "1.10"], ["no", "1.10"]), site={"inventory": "i.csv"})
        for name in "no", "1.10":
            config = yaml.safe_load((self.out / f"cumulus/{name}.yaml").read_text())
            self.assertEqual(config[0]["set"]["system"]["hostname"], name)
        for host, name in ("host0", "off"), ("host1", "0x10"):
            config = yaml.safe_load((self.out / f"netplan/{host}.yaml").read_text())
            self.assertEqual(list(config["network"]["ethernets"]), [name])


@unittest.skipUnless(NETPLAN.exists(), "netplan is not installed")
class Netplan(Equipment):
    def generate(self, host):
        """By interface, the text of the file that netplan makes for systemd-networkd."""
        root = self.dir / "root"
        shutil.rmtree(root, ignore_errors=True)
        (root / "etc/netplan").mkdir(parents=True)
        shutil.copy(self.out / f"netplan/{host}.yaml", root / "etc/netplan")
        subprocess.run([NETPLAN, "--root-dir", root], check=True, capture_output=True)
        return {file.stem.split("-", 2)[2]: file.read_text() for file in root.glob("run/systemd/network/*.network")}

    def test_each_rail_has_its_address_table_and_rule(self):
        for seed in self.designs():
            host = self.rows("hosts/addresses.csv")[-1]["device"]
            networks, tables = self.generate(host), set()
            for row in (row for row in self.rows("hosts/addresses.csv") if row["device"] == host):
                with self.subTest(seed, interface=row["interface"]):
                    network = configparser.ConfigParser(strict=False)  # It keeps the last route's values.
                    network.read_string(networks[row["interface"]])
                    rule, route = network["RoutingPolicyRule"], network["Route"]
                    self.assertEqual((network["Network"]["Address"], rule["From"], route["Gateway"], route["Table"]),
                                     (row["address"], row["address"].split("/")[0], row["gateway"], rule["Table"]))
                    self.assertNotIn(rule["Table"], tables)
                    tables.add(rule["Table"])

    def test_bonds_and_a_cable_between_two_hosts(self):
        self.plan(SMALL)
        networks = self.generate("host0")
        for port in "nic1p0", "nic1p1":
            self.assertIn("Bond=bond1", networks[port])
        self.plan(custom(["gpu0", "gpu1"]))
        self.assertIn("Destination=10.1.0.3/32\nScope=link", self.generate("host0")["nic0p0"])


if __name__ == "__main__":
    unittest.main()
