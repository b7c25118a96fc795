"""Plans of fabrics that run no BGP."""
import unittest

from planning import SMALL, Case


class Unrouted(Case):
    def test_a_plan_claims_no_bgp_or_pfc_that_the_fabric_lacks(self):
        self.plan(SMALL)
        cables = self.rows("cables.csv")
        for stack, marks in ("infiniband", False), ("mrc", True):
            self.plan(SMALL, network={"stack": stack})
            self.assertEqual(self.rows("cables.csv"), cables)
            self.assertEqual([*self.out.rglob("*.sh"), *self.out.glob("frr/*"), *self.out.glob("dual-tor.csv")], [])
            self.assertEqual([file for name in ("sonic", "cumulus", "netplan")
                              for file in self.out.glob(f"{name}/*")], [])
            self.assertEqual({row["as_number"] for row in self.rows("devices.csv")}, {""})
            self.assertEqual({row["pfc_headroom_bytes"] for row in self.rows("qos.csv")}, {""})
            self.assertEqual(any(row["ecn_low_bytes"] for row in self.rows("qos.csv")), marks)
            self.assertIn("and not BGP", self.railweave("plan", "s.yaml").stdout)


if __name__ == "__main__":
    unittest.main()
