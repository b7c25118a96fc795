/* The network's mechanisms and their settings, and the defaults that follow from them. */
#ifndef RW_MODEL_NETWORK_H
#define RW_MODEL_NETWORK_H

#include "collective/collective.h"
#include "fabric/regions.h"
#include "switching/switching.h"
#include "transport/violations.h"
#include "workload/nccl/nccl.h"

/* A key that the user gave. Defaults yield to it, and warnings point at it. */
typedef struct {
    const char *name;
    rw_where where;
    bool affects_flows; /* The flow engine heeds it. */
} rw_stated_key;

/* The values of one mechanism's keys. */
typedef struct {
    const rw_param_group *group;
    void *values;
} rw_bound_params;

/* What sets the switches' tables. */
typedef enum { RW_BGP, RW_SUBNET_MANAGER, RW_SOURCE_ROUTES } rw_routing;

typedef struct {
    const char *stack;
    rw_transport transport;
    /* For connections that cross long cables, by falling round trip. The arena holds them. */
    rw_transport *far_transports;
    uint32_t far_count;
    rw_arena arena;
    rw_switching switching;
    rw_algorithm_set algorithms;
    uint32_t provider; /* For rw_nccl_provider_at. */
    rw_nccl nccl;
    uint32_t header; /* As network.header, without the bytes of telemetry. */
    rw_routing routing;
    rw_time step_latency;
    rw_time convergence; /* RW_NEVER with source routes. */
    uint64_t chunk;
    uint32_t followed_messages;
    bool isolate, relay, sharp;
    /* What every switch has once the network is sized, or 0 where they differ. */
    uint64_t buffer, queue, ecn[2];

    /* These arrays belong to whoever made the model. */
    const rw_bound_params *params;
    const rw_stated_key *stated;
    size_t param_count, stated_count;
    rw_where where; /* The place of the network section. */
} rw_network_settings;

bool rw_is_stated(const rw_network_settings *network, const char *key);
/* The key's place in the scenario, or the section's if the user left the key out. */
rw_where rw_where_stated(const rw_network_settings *network, const char *key);

/* The sender's three mechanisms and the switches' one. */
enum { RW_NETWORK_MODULES = 4 };
void rw_network_modules(const rw_network_settings *network,
                        const rw_module *modules[RW_NETWORK_MODULES]);
/* Whether any of them has one of these RW_NEEDS_ bits. */
bool rw_network_needs(const rw_network_settings *network, uint32_t needs);

/* A key that chooses a mechanism, and its value, as the user could have written them. */
typedef struct {
    const char *key, *value;
} rw_mechanism_choice;

/* The choice that brought in the first mechanism with one of these needs, which must exist. */
rw_mechanism_choice rw_choice_needing(const rw_network_settings *network, uint32_t needs);

/* With the mechanisms chosen and the keys read: works out the defaults that follow from the
 * mechanisms, and refuses a combination that cannot work. */
rw_status rw_settle_mechanisms(rw_network_settings *network, rw_diag *diag);
/* Works out the defaults that follow from the fabric's rates and round trip. */
rw_status rw_size_network(rw_network_settings *settings, const rw_fabric *fabric,
                          const rw_regions *regions, rw_diag *diag);
/* The settings of a connection between two NICs, which follow its own round trip. */
const rw_transport *rw_transport_between(const rw_network_settings *settings,
                                         const rw_routes *routes, rw_excess_cache *cache,
                                         uint32_t from, uint32_t to);

/* The error for a run in which a mechanism broke its contract. `violations` has RW_BAD_ bits. */
rw_status rw_fail_for_violations(const rw_network_settings *network, uint32_t violations,
                                 rw_diag *diag);

/* Whether routes leave a dead cable so soon that it seldom takes a message's last packet. */
static inline bool rw_converges_promptly(const rw_network_settings *network) {
    return network->convergence <= 100 * RW_US;
}

#endif
