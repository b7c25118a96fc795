#!/bin/sh
# usage: structure.sh LIBRARY
# Checks the rules of docs/architecture.md that a compiler cannot.
set -eu
library=$1

status=0
complain() {
    if [ -n "$2" ]; then
        printf '%s:\n%s\n' "$1" "$2"
        status=1
    fi
}

# What a folder of src builds on. It may include those, and whatever they may.
below() {
    case $1 in
    base) ;;
    fabric | transport | collective) echo base ;;
    switching) echo fabric transport ;;
    workload) echo fabric collective ;;
    model) echo switching workload ;;
    result | scenario) echo model ;;
    analysis | engine/engine.h) echo result ;;
    engine/packet | engine/flow) echo engine/engine.h ;;
    engine/hybrid) echo engine/packet engine/flow ;;
    sim) echo engine/hybrid analysis ;;
    live) echo transport collective ;;
    nccl_net) echo live ;;
    plan) echo scenario ;;
    lab) echo plan live ;;
    study) echo sim plan ;;
    report) echo study ;;
    api) echo report ;;
    cli) echo api live lab ;;
    *) echo "$1 is no layer that tests/structure.sh knows" >&2 && return 1 ;;
    esac
}

reachable() {
    echo "$1"
    for lower in $(below "$1"); do reachable "$lower"; done
}

for path in src/* src/engine/*; do
    layer=${path#src/}
    [ "$layer" != engine ] || continue
    below "$layer" > /dev/null
    allowed=$(reachable "$layer" | sort -u | paste -sd '|' -)
    complain "$layer includes a folder that it may not" \
        "$(grep -rHn '#include "' "$path" | grep -vE "#include \"($allowed)[/\"]" || true)"
done
complain "a public header includes a private one" "$(grep -rn '#include "' include || true)"
complain "the live endpoint must work without the communicator" \
    "$(grep -rnE --exclude-dir=communicator '#include "(live/communicator|collective)/' src/live || true)"


complain "a mechanism is told by its address or name, and not by its descriptor's traits" \
    "$(grep -rnE '[=!]= *&rw_|&rw_[a-z_]+(\.module)? *[=!]=|cmp\([^,]*module(\.|->)name, *"' src |
        grep -v '^src/base/registry.c:' || true)"

complain "mutable globals" \
    "$(objdump -t "$library" | grep -E ' O (\.t?bss|\.t?data(\.rel(\.local)?)?|\*COM\*)[[:space:]]' || true)"
complain "only the command line may print or exit" \
    "$(nm -Au "$library" | grep -E ' (_?exit|abort|stdout|stderr|printf|puts|perror)$' || true)"

protocol=$(find src/transport src/collective src/switching -name '*.c' -exec basename {} \; | paste -sd '|' -)
complain "the protocol core may use only memory and arithmetic" \
    "$(nm -Au "$library" | grep -E ":($protocol)\.o:" |
        grep -vE ' (rw_[a-z0-9_]*|malloc|calloc|free|mem[a-z]*|strcmp|qsort|fmax|fmin|sqrt|_[A-Z_][A-Za-z0-9_]*)$' || true)"
exit $status
