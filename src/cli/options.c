#include "cli/options.h"

#include <stdlib.h>
#include <string.h>

#include "base/formatted.h"
#include "cli/designs.h"
#include "model/plugins.h"
#include "study/search/search.h"

enum { MOST_THREADS = 4096 };

typedef struct {
    rw_request *request;
    const rw_command *command;
    bool given[RW_OPTIONS];
} request_reader;

void rw_write_usage(const rw_command *command, FILE *out) {
    fprintf(out, "railweave %s %s\n", command->name, command->synopsis);
    rw_write_options(command->options, out);
}

/* Sets a key to the literal `value` on behalf of an option. NULL empties the key. */
static rw_status set_key(rw_request *r, const rw_argument *option, const char *key,
                         const char *value, rw_diag *diag) {
    rw_override added = {key, value, true, rw_arena_print(&r->arena, "%s", option->name)};
    if (!added.origin || !RW_PUSH(r->overrides, added))
        return rw_fail_memory(diag);
    rw_override *place = &r->overrides.items[r->early_overrides++];
    memmove(place + 1, place, (r->overrides.count - r->early_overrides) * sizeof *place);
    *place = added;
    return RW_OK;
}

/* Empties a section of the scenario, and names the option's file at `key` within it. */
static rw_status replace_section(request_reader *reader, const rw_argument *option,
                                 const char *section, const char *key, rw_diag *diag) {
    if (reader->given[option->id])
        return rw_fail(diag, RW_EINPUT, "%s is given twice; give one file", option->name);
    RW_TRY(set_key(reader->request, option, section, NULL, diag));
    return set_key(reader->request, option, key, option->value, diag);
}

static rw_status split_setting(rw_request *r, const rw_argument *option, rw_override *split,
                               rw_diag *diag) {
    const char *setting = option->value, *equals = strchr(setting, '=');
    if (!equals)
        return rw_fail(diag, RW_EINPUT, "%s %.100s: write %s KEY=%s", option->name, setting,
                       option->name, option->id == RW_OPTION_VARY ? "A,B,..." : "VALUE");
    size_t size = strlen(option->name) + strlen(setting) + 2;
    char *origin = rw_arena_take(&r->arena, size);
    *split = (rw_override){rw_arena_copy(&r->arena, setting, (size_t)(equals - setting)),
                           equals + 1, false, origin};
    if (!origin || !split->path)
        return rw_fail_memory(diag);
    rw_append(origin, size, "%s %.100s", option->name, setting);
    return RW_OK;
}

/* Commas within brackets belong to a value, as in network.ecn=[1KB,2KB],[3KB,4KB]. */
static rw_status add_axis(rw_request *r, rw_override setting, rw_diag *diag) {
    size_t length = strlen(setting.value);
    char *text = rw_arena_copy(&r->arena, setting.value, length);
    rw_axis axis = {setting.path, setting.origin,
                    rw_arena_take(&r->arena, (length + 1) * sizeof(char *)), .count = 1};
    if (!text || !axis.values)
        return rw_fail_memory(diag);
    for (size_t i = 0; i < r->axes.count; i++)
        if (strcmp(r->axes.items[i].path, axis.path) == 0)
            return rw_fail(diag, RW_EINPUT, "%.100s is varied twice; list its values once",
                           axis.path);
    axis.values[0] = text;
    for (int depth = 0; *text; text++) {
        depth += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
        if (*text == ',' && !depth) {
            *text = '\0';
            axis.values[axis.count++] = text + 1 + strspn(text + 1, " ");
        }
    }
    return RW_PUSH(r->axes, axis) ? RW_OK : rw_fail_memory(diag);
}

static rw_status read_count(const rw_argument *option, uint32_t most, uint32_t *count,
                            rw_diag *diag) {
    rw_node node = {.text = option->value, .where = {option->name, 0}};
    uint64_t wide = 0;
    RW_TRY(rw_read_quantity(&node, "the number", RW_COUNT, 1, most, &wide, diag));
    *count = (uint32_t)wide;
    return RW_OK;
}

static rw_status read_limit(rw_request *r, const rw_argument *option, rw_diag *diag) {
    const char *text = option->value, *equals = strchr(text, '=');
    double *limit = !strncmp(text, "cost=", strlen("cost="))           ? &r->most_cost
                    : !strncmp(text, "power_kw=", strlen("power_kw=")) ? &r->most_kilowatts
                                                                       : NULL;
    if (!limit)
        return rw_fail(diag, RW_EINPUT,
                       "--limit %.100s: write --limit cost=N or --limit power_kw=N", text);
    if (rw_parse_real(equals + 1, limit) || *limit <= 0)
        return rw_fail(diag, RW_EINPUT,
                       "--limit %.100s: give a number above 0 without a unit or separators, as in "
                       "2500000 or 2.5e6",
                       text);
    return RW_OK;
}

static rw_status add_operand(rw_request *r, const rw_command *command, const char *word,
                             rw_diag *diag) {
    if ((!r->scenario || command->takes_designs) && !RW_PUSH(r->scenarios, word))
        return rw_fail_memory(diag);
    if (r->scenario && command->takes_designs)
        return RW_OK;
    if (r->scenario && !command->operand)
        return rw_fail(diag, RW_EINPUT, "'%.200s' is a second scenario; %s takes one", word,
                       command->name);
    if (r->operand)
        return rw_fail(diag, RW_EINPUT, "'%.200s' is one argument too many: railweave %s %s", word,
                       command->name, command->synopsis);
    *(r->scenario ? &r->operand : &r->scenario) = word;
    return RW_OK;
}

static rw_status apply(request_reader *reader, const rw_argument *a, rw_diag *diag) {
    rw_request *r = reader->request;
    rw_override setting;
    switch (a->id) {
    case RW_OPERAND:
        return add_operand(r, reader->command, a->value, diag);
    case RW_OPTION_SET:
        RW_TRY(split_setting(r, a, &setting, diag));
        return RW_PUSH(r->overrides, setting) ? RW_OK : rw_fail_memory(diag);
    case RW_OPTION_VARY:
        RW_TRY(split_setting(r, a, &setting, diag));
        return add_axis(r, setting, diag);
    case RW_OPTION_FABRIC:
        return replace_section(reader, a, "fabric", "fabric.file", diag);
    case RW_OPTION_WORKLOAD:
        return replace_section(reader, a, "jobs", "jobs.0.file", diag);
    case RW_OPTION_STACK:
        return set_key(r, a, "network.stack", a->value, diag);
    case RW_OPTION_SEED:
        return set_key(r, a, "seed", a->value, diag);
    case RW_OPTION_PLUGIN:
        return rw_load_plugin(&r->registry, a->value, diag);
    case RW_OPTION_THREADS:
        return read_count(a, MOST_THREADS, &r->threads, diag);
    case RW_OPTION_SEEDS:
        return read_count(a, RW_MAX_COMPARED_RUNS, &r->seeds, diag);
    case RW_OPTION_TOP:
        return read_count(a, RW_MAX_SEARCH_ROWS, &r->top, diag);
    case RW_OPTION_LIMIT:
        return read_limit(r, a, diag);
    case RW_OPTION_MEMORY:
        return rw_read_quantity(&(rw_node){.text = a->value, .where = {a->name, 0}}, "the size",
                                RW_SIZE, 1, INT64_MAX, &r->memory, diag);
    case RW_OPTION_RANK:
        r->by_cost = strcmp(a->value, "cost") == 0;
        r->by_time = strcmp(a->value, "time") == 0;
        if (!r->by_cost && !r->by_time && strcmp(a->value, "speed") != 0)
            return rw_fail(diag, RW_EINPUT, "--rank %.100s: it takes speed, time or cost",
                           a->value);
        return RW_OK;
    case RW_OPTION_OUT:
        r->out = a->value;
        return RW_OK;
    case RW_OPTION_COLLECTIVE:
        r->collective = a->value;
        return RW_OK;
    default: /* A flag, of which `given` says all. */
        return RW_OK;
    }
}

static rw_status take_argument(void *context, const rw_argument *argument, rw_diag *diag) {
    request_reader *reader = context;
    RW_TRY(apply(reader, argument, diag));
    reader->given[argument->id] = true;
    return RW_OK;
}

/* Options can stand in for the scenario, and then a lone word is the operand. */
static rw_status check_operands(rw_request *r, const rw_command *command, const bool *given,
                                rw_diag *diag) {
    bool needs_jobs = command->needs_jobs;
    bool described = given[RW_OPTION_SET] || given[RW_OPTION_VARY] ||
                     (given[RW_OPTION_FABRIC] && (given[RW_OPTION_WORKLOAD] || !needs_jobs));
    if (command->operand && !r->operand && described) {
        r->operand = r->scenario;
        r->scenario = NULL;
    }
    if (command->operand && !r->operand)
        return rw_fail(diag, RW_EINPUT, "%s needs a scenario and %s: railweave %s %s",
                       command->name, command->operand, command->name, command->synopsis);
    if (!r->scenario && !described)
        return rw_fail(diag, RW_EINPUT, "%s needs a scenario, or %s; see railweave --help",
                       command->name, needs_jobs ? "both --fabric and --workload" : "--fabric");
    return RW_OK;
}

rw_status rw_read_request(rw_request *r, const rw_command *command, int argc, char **argv,
                          rw_diag *diag) {
    request_reader reader = {.request = r, .command = command};
    r->seeds = 1;
    rw_registry_init(&r->registry);
    RW_TRY(rw_parse_arguments(command->options, argc, argv, take_argument, &reader, diag));
    r->no_costs = reader.given[RW_OPTION_NO_COSTS];
    r->fit = reader.given[RW_OPTION_FIT];
    r->layouts = reader.given[RW_OPTION_LAYOUTS];
    r->fabrics = reader.given[RW_OPTION_FABRICS];
    r->force = reader.given[RW_OPTION_FORCE];
    r->json = reader.given[RW_OPTION_JSON];
    r->try_advice = reader.given[RW_OPTION_TRY_ADVICE];
    r->alone = reader.given[RW_OPTION_ALONE];
    r->help = reader.given[RW_OPTION_HELP];
    if (!r->help)
        RW_TRY(check_operands(r, command, reader.given, diag));
    if (!r->help && r->scenarios.count > 1)
        RW_TRY(rw_add_design_axis(r, diag));
    r->source = (rw_scenario_source){r->scenario, r->overrides.items, r->overrides.count,
                                     .registry = &r->registry};
    return RW_OK;
}

void rw_request_free(rw_request *r) {
    free(r->overrides.items);
    free(r->scenarios.items);
    free(r->axes.items);
    rw_registry_free(&r->registry);
    rw_arena_free(&r->arena);
}
