#include "transport/stacks.h"

#include <stddef.h>

#include "base/numbers.h"

/* A stack is only a set of defaults for other keys; no code tests for its name. Each `header`
 * on Ethernet includes the preamble and the gap between frames. docs/models.md gives the sources.
 */
static const rw_stack stacks[] = {
    {"roce", "balance=ecmp congestion=dcqcn recovery=go-back-n overflow=pfc header=82"},
    {"hpn", "balance=disjoint congestion=dcqcn recovery=go-back-n overflow=pfc header=82 "
            "relay=true"},
    {"solar", "balance=latency congestion=hpcc recovery=selective overflow=drop header=82 "
              "isolate=true"},
    {"eflops", "balance=pinned congestion=dcqcn recovery=go-back-n overflow=pfc header=82"},
    {"spectrum-x", "balance=adaptive congestion=telemetry recovery=selective overflow=pfc "
                   "header=98 isolate=true adaptive.status=true"},
    {"gse", "balance=container congestion=dgsq recovery=go-back-n overflow=pfc header=98 "
            "convergence=10us"},
    {"uec", "balance=reps congestion=nscc recovery=selective overflow=trim header=126"},
    {"infiniband",
     "balance=adaptive congestion=none recovery=out-of-order overflow=credit header=26 "
     "lane_buffer=512KiB routing=subnet-manager convergence=10us"},
    {"mrc", "balance=health congestion=nscc recovery=selective overflow=trim header=158 "
            "routing=source ecn_last_hop=false"},
};

const rw_stack *rw_stack_at(uint32_t index) {
    return index < RW_LENGTH(stacks) ? &stacks[index] : NULL;
}
