/* The options of the commands that read a scenario, and what describes a command. */
#ifndef RW_CLI_OPTIONS_H
#define RW_CLI_OPTIONS_H

#include "cli/arguments.h"
#include "study/comparison.h"

/* The ids that rw_read_request knows. A command's table has rows for those that it takes. */
enum {
    RW_OPTION_VARY = 1,
    RW_OPTION_SEEDS,
    RW_OPTION_RANK,
    RW_OPTION_LAYOUTS,
    RW_OPTION_FABRICS,
    RW_OPTION_LIMIT,
    RW_OPTION_TOP,
    RW_OPTION_COLLECTIVE,
    RW_OPTION_FIT,
    RW_OPTION_NO_COSTS,
    RW_OPTION_FABRIC,
    RW_OPTION_WORKLOAD,
    RW_OPTION_STACK,
    RW_OPTION_SEED,
    RW_OPTION_SET,
    RW_OPTION_PLUGIN,
    RW_OPTION_THREADS,
    RW_OPTION_MEMORY,
    RW_OPTION_OUT,
    RW_OPTION_FORCE,
    RW_OPTION_ALONE,
    RW_OPTION_TRY_ADVICE,
    RW_OPTION_JSON,
    RW_OPTION_HELP,
    RW_OPTIONS
};

/* Rows that stand in the tables of several commands. */
#define RW_HELP_ROW RW_FLAG("help", 'h', RW_OPTION_HELP, "print this")
#define RW_SET_ROW                                  \
    RW_OPTION("set", 0, RW_OPTION_SET, "KEY=VALUE", \
              "override a key by its path, as in jobs.0.size=1GiB")
#define RW_PLUGIN_ROW                                   \
    RW_OPTION("plugin", 0, RW_OPTION_PLUGIN, "FILE.so", \
              "add the mechanisms of a shared library, which runs its code")
#define RW_SEED_ROW \
    RW_OPTION("seed", 0, RW_OPTION_SEED, "N", "the seed of every hash and random choice")
#define RW_SCENARIO_ROWS                                                                        \
    RW_OPTION("fabric", 0, RW_OPTION_FABRIC, "FILE",                                            \
              "cables, LLDP or a simulator's topology, as the fabric"),                         \
        RW_OPTION("stack", 0, RW_OPTION_STACK, "NAME", "the same as --set network.stack=NAME"), \
        RW_SET_ROW, RW_PLUGIN_ROW
#define RW_SIMULATION_ROWS                                                                \
    RW_OPTION("workload", 0, RW_OPTION_WORKLOAD, "FILE",                                  \
              "an htsim, HPCC, AICB, GOAL, Chakra or PyTorch workload, as the only job"), \
        RW_SEED_ROW,                                                                      \
        RW_OPTION("threads", 0, RW_OPTION_THREADS, "N",                                   \
                  "by default as many cores as help; the result is the same"),            \
        RW_OPTION("memory", 0, RW_OPTION_MEMORY, "SIZE",                                  \
                  "refuse a run that would need more; by default, than is free")
#define RW_OUTPUT_ROWS(what_out_does)                                                         \
    RW_OPTION("out", 0, RW_OPTION_OUT, "DIR", what_out_does),                                 \
        RW_FLAG("force", 0, RW_OPTION_FORCE,                                                  \
                "let --out replace files that railweave did not write, or that were edited"), \
        RW_FLAG("json", 0, RW_OPTION_JSON, "print JSON in place of the text")

/* What a command line asks for. */
typedef struct {
    const char *scenario, *operand, *out, *collective;
    RW_VECTOR(const char *)
    scenarios; /* `scenario`, and those after it that are further designs. */
    RW_VECTOR(rw_override) overrides;
    /* How many of the overrides come from other options than --set. They stand first, so that --set
     * wins. */
    size_t early_overrides;
    RW_VECTOR(rw_axis)
    axes; /* One for the designs if there are several, and one for each --vary. */
    rw_registry registry;
    rw_scenario_source source; /* The scenario, overrides and registry, once all are read. */
    uint32_t threads;          /* 0 leaves the choice to the command. */
    uint32_t seeds;
    uint32_t top;                     /* 0 leaves the choice to the command. */
    double most_cost, most_kilowatts; /* 0 for no limit. */
    bool layouts, fabrics;
    uint64_t memory;             /* In bytes; 0 stands for what the machine has free. */
    rw_process_group *processes; /* NULL unless there are several MPI ranks. */
    bool json, alone, try_advice, fit, no_costs, by_cost, by_time, force, help;
    rw_arena arena;
} rw_request;

typedef struct {
    const char *name, *synopsis;
    const char *operand; /* What must follow the scenario, in words; or NULL. */
    const struct poptOption *options;
    bool needs_jobs;    /* It simulates the jobs, so --fabric alone cannot replace a scenario. */
    bool takes_designs; /* It takes several scenarios. */
    bool shares_work;   /* It divides its work among the ranks of mpirun or srun. */
    /* Does the command. It clears `good_news` if the answer calls for exit status 1. */
    rw_status (*work)(const rw_request *request, bool *good_news, rw_diag *diag);
    /* Stands in for `work` in a command that does not read its arguments into an rw_request. */
    rw_status (*main)(int argc, char **argv, bool *good_news, rw_diag *diag);
} rw_command;

/* Fills a zeroed request, which must be freed either way. `argv[0]` is the command's name. */
rw_status rw_read_request(rw_request *request, const rw_command *command, int argc, char **argv,
                          rw_diag *diag);
void rw_request_free(rw_request *request);
void rw_write_usage(const rw_command *command, FILE *out);

#endif
