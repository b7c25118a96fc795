#include "analysis/network_remedies.h"

#include <math.h>
#include <string.h>

void rw_advise_setting(rw_finding *f, const char *setting, const char *why) {
    RW_ADVISE_SETTING(f, "%s", setting);
    RW_GO_ON(f, ", %s", why);
}

enum { STACK_PARTS = 4 };

typedef struct {
    const char *name, *parts[STACK_PARTS];
} stack;

static const char *const part_keys[STACK_PARTS] = {"balance", "congestion", "recovery", "overflow"};
static const stack stacks[] = {
    [RW_ADVISED_UEC] = {"uec", {"reps", "nscc", "selective", "trim"}},
    [RW_ADVISED_UEC_WITH_CREDIT] = {"uec", {"reps", "nscc-rccc", "selective", "trim"}},
    [RW_ADVISED_SPECTRUM_X] = {"spectrum-x", {"adaptive", "telemetry", "selective", "pfc"}}};

/* A key that the scenario states overrides the stack's own value, so such a key is named too. */
void rw_add_stack(const rw_blame *b, rw_finding *f, rw_advised_stack wanted) {
    const rw_network_settings *network = rw_blamed_network(b);
    const rw_transport *transport = &network->transport;
    const char *const chosen[STACK_PARTS] = {
        transport->balance->module.name, transport->congestion->module.name,
        transport->recovery->module.name, rw_overflow_name(network->switching.overflow)};
    if (strcmp(network->stack, stacks[wanted].name) != 0)
        rw_state_setting(f, "network.stack=%s", stacks[wanted].name);
    for (int i = 0; i < STACK_PARTS; i++) {
        bool is_stack_default =
            wanted != RW_ADVISED_UEC_WITH_CREDIT ||
            strcmp(stacks[wanted].parts[i], stacks[RW_ADVISED_UEC].parts[i]) == 0;
        if (rw_is_stated(network, part_keys[i]) ? strcmp(chosen[i], stacks[wanted].parts[i]) != 0
                                                : !is_stack_default)
            rw_state_setting(f, "network.%s=%s", part_keys[i], stacks[wanted].parts[i]);
    }
    if (rw_is_stated(network, "forwarding"))
        rw_state_setting(f, "network.forwarding=auto");
    if (wanted != RW_ADVISED_SPECTRUM_X && rw_is_stated(network, "paths") &&
        rw_blamed_network(b)->transport.paths <= RW_FEW_PATHS)
        rw_state_setting(f, "network.paths=64");
}

void rw_advise_stack(const rw_blame *b, rw_finding *f, rw_advised_stack wanted, const char *why) {
    const rw_remedy *remedy = rw_begin_remedy(f);
    rw_add_stack(b, f, wanted);
    if (remedy->setting_count)
        RW_GO_ON(f, ", %s", why);
    else /* The scenario has all of that stack already. */
        f->remedy_count--;
}

void rw_advise_more_room(rw_finding *f, const char *key, uint64_t present, uint64_t ample) {
    RW_ADVISE(f, "a larger %s", key);
    rw_imply_quantity(f, key, present ? 8 * present : ample, RW_SIZE);
}

bool rw_can_add_uplinks(const rw_model *model) {
    return model->has_ratio ? model->regions.oversubscription > 1 : model->clos != NULL;
}

void rw_add_uplinks(const rw_model *model, rw_finding *f) {
    if (model->has_ratio) {
        RW_GO_ON(f, "a lower fabric.oversubscription");
        rw_imply_setting(f, "fabric.oversubscription=%g",
                         fmax(model->regions.oversubscription / 2, 1));
    } else {
        RW_GO_ON(f, "more fabric.spines");
        rw_imply_quantity(f, "fabric.spines", 2 * (uint64_t)model->clos->spines, RW_COUNT);
    }
}

/* A setting cannot remove an item from a list, so some of the
 * scenario's faults are put off for as long as they can be. */
void rw_add_repair(const rw_blame *b, rw_finding *f, const rw_fault_effect *repaired) {
    if (!repaired || repaired->count == b->result->model->faults.list.count) {
        rw_imply_setting(f, "faults=[]");
        return;
    }
    for (uint32_t i = 0; 2 * repaired->count < RW_MAX_SETTINGS && i < repaired->count; i++) {
        rw_imply_setting(f, "faults.%u.at=1d", repaired->faults[i]);
        rw_imply_setting(f, "faults.%u.until=never", repaired->faults[i]);
    }
}

bool rw_leaves_dead_paths(const rw_network_settings *network) {
    return network->transport.balance->learn ||
           rw_balance_has(&network->transport, RW_BALANCE_REPLACES_SILENT_PATHS);
}
