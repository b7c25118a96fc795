# Eight hosts on two rails, from a list of their cables.
fabric:
  file: cables.csv
network:
  stack: spectrum-x
jobs:
  - collective: allgather
    size: 64MiB
