#include "live/endpoint/wire_mechanisms.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/registry.h"
#include "base/suggest.h"
#include "base/units.h"
#include "live/environment.h"
#include "transport/stacks.h"

#define STACK_VARIABLE "RAILWEAVE_STACK"

/* The row that applies where RAILWEAVE_STACK is unset. */
static const rw_stack default_stack = {
    "", "balance=soonest congestion=swift recovery=selective overflow=drop"};

/* The keys whose default differs from the simulator's. A rank can be preempted for milliseconds, in
 * which a shorter queue than Swift's target would run dry. TIMELY's usual least rate is the whole
 * of a slow link. */
static const char key_defaults[] = "swift.target=2.5ms timely.min_rate=10Mbps";

typedef struct {
    char text[32];
} key_value;

/* The value of `key` in a list of KEY=VALUE; empty if it has none. */
static key_value value_in(const char *list, const char *key) {
    key_value value = {""};
    size_t length = strlen(key);
    for (const char *at = list; *at; at += strspn(at, " ")) {
        size_t item = strcspn(at, " ");
        if (strncmp(at, key, length) == 0 && at[length] == '=')
            rw_append(value.text, sizeof value.text, "%.*s", (int)(item - length - 1),
                      at + length + 1);
        at += item;
    }
    return value;
}

static const char *unmet_by_balance(const rw_balance_ops *balance) {
    /* A balance that sprays still works where switches hash. Any other leaves its work to them. */
    return balance->forwarding && !rw_sprays(balance)
               ? "switches with a forwarding policy of its own"
               : NULL;
}

static const char *unmet_by_congestion(const rw_congestion_ops *congestion) {
    if (congestion->signal)
        return "switches that write telemetry into packets";
    return congestion->traits & RW_CC_RECEIVER_CREDIT
               ? "NICs that share out their link by credit packets"
               : NULL;
}

static const char *unmet_by_recovery(const rw_recovery_ops *recovery) {
    return recovery->traits & RW_RECOVERY_DETECTS_GAPS ? NULL : "a lossless fabric";
}

/* What the mechanism needs and the wire lacks, or NULL. */
static const char *unmet_need(const rw_module *module) {
    static const struct {
        uint32_t need;
        const char *words;
    } needs[] = {
        {RW_NEEDS_LOSSLESS | RW_NEEDS_LEAF_GRANTS, "a lossless fabric whose leaves grant data"},
        {RW_NEEDS_LOSSLESS, "a lossless fabric"},
        {RW_NEEDS_LEAF_GRANTS, "leaves that grant data"},
        {RW_NEEDS_CONTAINERS, "leaves that cut data into containers"},
        {RW_NEEDS_CONTROLLER, "a controller that places each connection"},
        {RW_NEEDS_KNOWN_HASH, "a switch hash that the hosts know"},
    };
    for (size_t i = 0; i < RW_LENGTH(needs); i++)
        if ((module->needs & needs[i].need) == needs[i].need)
            return needs[i].words;
    assert(!module->needs);
    if (module->kind == RW_BALANCE)
        return unmet_by_balance((const rw_balance_ops *)module);
    return module->kind == RW_CONGESTION ? unmet_by_congestion((const rw_congestion_ops *)module)
                                         : unmet_by_recovery((const rw_recovery_ops *)module);
}

/* Offers the mechanisms of a kind that run on the wire. */
static rw_suggestion usable_names(rw_module_kind kind, const char *typed) {
    rw_suggestion names = {.typed = typed};
    for (const rw_module *const *module = rw_builtin_transport; *module; module++)
        if ((*module)->kind == kind && !unmet_need(*module))
            rw_suggestion_offer(&names, (*module)->name);
    return names;
}

/* `variable` overrides the stack's choice. It is NULL for a kind that has none. */
static rw_comm_code choose(rw_module_kind kind, const char *variable, const rw_stack *stack,
                           const rw_module **module, rw_live_fault *fault) {
    const char *key = rw_module_kind_name(kind), *stated = rw_variable(variable);
    key_value preset = value_in(stack->defaults, key);
    const char *name = stated ? stated : preset.text;
    *module = rw_builtin_mechanism(kind, name);
    const char *need = *module ? unmet_need(*module) : NULL;
    if (*module && !need)
        return RW_COMM_OK;
    rw_suggestion names = usable_names(kind, name);
    if (!*module)
        return rw_live_fail(fault, RW_COMM_INVALID, "%s: '%.60s' is unknown; %s", variable, name,
                            rw_suggestion_advice(&names));
    if (stated)
        return rw_live_fail(fault, RW_COMM_INVALID,
                            "%s: %s needs %s, which UDP lacks; use one of: %s", variable, name,
                            need, names.offered);
    (void)rw_live_fail(fault, RW_COMM_INVALID,
                       STACK_VARIABLE ": %s has '%s: %s'. That needs %s, which UDP lacks",
                       stack->name, key, name, need);
    if (variable)
        rw_append(fault->text, sizeof fault->text, "; set %s to one of: %s", variable,
                  names.offered);
    return fault->code;
}

/* Trimming only speeds up recovery, so a stack that trims also runs where switches drop. */
static bool bears_loss(const rw_stack *stack) {
    key_value overflow = value_in(stack->defaults, "overflow");
    return strcmp(overflow.text, "drop") == 0 || strcmp(overflow.text, "trim") == 0;
}

static rw_comm_code find_stack(const char *name, const rw_stack **found, rw_live_fault *fault) {
    rw_suggestion names = {.typed = name};
    *found = NULL;
    for (uint32_t i = 0; rw_stack_at(i); i++) {
        if (strcmp(rw_stack_at(i)->name, name) == 0)
            *found = rw_stack_at(i);
        if (bears_loss(rw_stack_at(i)))
            rw_suggestion_offer(&names, rw_stack_at(i)->name);
    }
    if (!*found)
        return rw_live_fail(fault, RW_COMM_INVALID, STACK_VARIABLE ": '%.60s' is unknown; %s", name,
                            rw_suggestion_advice(&names));
    if (!bears_loss(*found))
        return rw_live_fail(fault, RW_COMM_INVALID,
                            STACK_VARIABLE ": %s needs a lossless fabric (%s), which UDP lacks; "
                                           "these bear loss: %s",
                            name, value_in((*found)->defaults, "overflow").text, names.offered);
    return RW_COMM_OK;
}

rw_comm_code rw_wire_mechanisms_read(rw_wire_mechanisms *chosen, rw_live_fault *fault) {
    static const char *const variables[RW_MODULE_KINDS] = {
        [RW_CONGESTION] = "RAILWEAVE_CONGESTION", [RW_BALANCE] = "RAILWEAVE_BALANCE"};
    const rw_module *modules[RW_MODULE_KINDS] = {0};
    const rw_stack *stack = &default_stack;
    const char *stack_name = rw_variable(STACK_VARIABLE);
    if (stack_name)
        RW_LIVE_TRY(find_stack(stack_name, &stack, fault));
    for (rw_module_kind kind = RW_CONGESTION; kind <= RW_RECOVERY; kind++)
        RW_LIVE_TRY(choose(kind, variables[kind], stack, &modules[kind], fault));
    *chosen = (rw_wire_mechanisms){(const rw_balance_ops *)modules[RW_BALANCE],
                                   (const rw_congestion_ops *)modules[RW_CONGESTION],
                                   (const rw_recovery_ops *)modules[RW_RECOVERY],
                                   stack_name || rw_variable(variables[RW_BALANCE]) ||
                                       rw_variable(variables[RW_CONGESTION])};
    return RW_COMM_OK;
}

/* Returns NULL, or why the text is no value of the key's type. */
static const char *set_field(const rw_param *row, const char *text, char *field) {
    static const rw_unit units[] = {[RW_PARAM_COUNT] = RW_COUNT,
                                    [RW_PARAM_SIZE] = RW_SIZE,
                                    [RW_PARAM_RATE] = RW_RATE,
                                    [RW_PARAM_TIME] = RW_TIME};
    if (row->type == RW_PARAM_FLAG) {
        *(bool *)field = strcmp(text, "true") == 0;
        return NULL;
    }
    if (row->type == RW_PARAM_REAL)
        return rw_parse_share(text, (double *)field);
    uint64_t value = 0;
    const char *problem = rw_parse_quantity(text, units[row->type], &value);
    if (row->type == RW_PARAM_COUNT)
        *(uint32_t *)field = (uint32_t)value;
    else
        *(uint64_t *)field = value;
    return problem;
}

bool rw_wire_params_new(const rw_module *module, const rw_transport *transport, void **params) {
    const rw_param_group *group = module->params;
    *params = group ? calloc(1, group->size) : NULL;
    if (!*params)
        return !group;
    for (const rw_param *row = group->rows; row < group->rows + group->count; row++) {
        char key[64] = "";
        rw_append(key, sizeof key, "%s.%s", group->prefix, row->name);
        key_value own = value_in(key_defaults, key);
        const char *text = *own.text ? own.text : row->fallback;
        const char *problem = text ? set_field(row, text, (char *)*params + row->offset) : NULL;
        assert(!problem);
        (void)problem;
    }
    if (group->derive)
        group->derive(*params, transport);
    return true;
}
