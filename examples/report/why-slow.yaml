# RoCE on a two-tier Clos with half as many uplinks as hosts, where one uplink turns slow. Run it with
# --out DIR and open DIR/report.html.
fabric: {hosts: 32, hosts_per_leaf: 8, spines: 4, host_link: 100Gbps}
network: {stack: roce, buffer: 5MB}
jobs:
  - {name: shuffle, pattern: permutation, size: 8MB}
faults:
  - {at: 400us, link: [leaf0, spine1], kind: slow, rate: 25Gbps}
