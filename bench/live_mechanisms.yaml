# The scenario that bench/live_mechanisms.py runs both in the simulator and in a lab.
# Two hosts send over four spines, which together are as fast as a host. The rates are low enough for the CPU not to matter.
engine: packet
fabric: {hosts: 2, hosts_per_leaf: 1, spines: 4, host_link: 400Mbps, fabric_link: 100Mbps, gpu: ideal}
network:
  stack: uec
  overflow: drop
  paths: 32
  # An IP packet of 9,000 bytes, in the Ethernet frame that the lab's shapers count.
  mtu: 8896
  header: 114
  # A shaper holds 10 ms at 100 Mb/s and its burst of 128 KiB, and marks nothing.
  queue: 256072
  ecn: [256071, 256072]
site: {mtu: 9000}
jobs:
  - {collective: allreduce, size: 16MiB, algorithm: ring, repeat: 6}
