#include "scenario/scenario.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/cabling/cabling.h"
#include "model/plugins.h"
#include "scenario/nccl_keys.h"

const char *rw_engine_name(uint32_t index) {
    return rw_engine_names[index];
}

#define AT(field) offsetof(rw_scenario, field)

static const rw_key keys[] = {
    {"engine", RW_KEY_CHOICE, AT(model.engine), .fallback = "auto", .choice = rw_engine_name,
     .help = "packet simulates every packet. flow computes fair rates, which is far quicker but "
             "has no queues. hybrid corrects those rates by samples of packets. auto takes packet "
             "if the run would need about a minute or less, and otherwise hybrid"},
    {"seed", RW_KEY_SEED, AT(model.seed), 0, 0x1p63, .fallback = "1",
     .help = "Seeds every hash and random choice. The same scenario and seed give the same result"},
    {"fabric", RW_KEY_NODE, AT(top.fabric), .is_section = true, .derived = "required",
     .help = "The hosts, switches and cables"},
    {"network", RW_KEY_NODE, AT(top.network), .is_section = true,
     .help = "The transport's mechanisms, and the switches' buffers"},
    {"nccl", RW_KEY_NODE, AT(top.nccl),
     .help = "NCCL's own variables, as in {NCCL_ALGO: Ring, NCCL_PROTO: Simple}"},
    {"jobs", RW_KEY_NODE, AT(top.jobs), .is_section = true, .derived = "required to simulate",
     .help = "A list of the jobs that send traffic. They run at the same time"},
    {"faults", RW_KEY_NODE, AT(top.faults), .is_section = true,
     .help = "A list of failures of cables and switches"},
    {"reliability", RW_KEY_NODE, AT(top.reliability), .is_section = true,
     .help = "How often parts fail, and how jobs recover. With it, each job gets its goodput"},
    {"site", RW_KEY_NODE, AT(top.site), .is_section = true,
     .help = "Racks, prices, power and addresses. Used by plan, verify and lab, and for the costs "
             "in compare. The default cores and cable delays follow it too"},
    {"record", RW_KEY_NODE, AT(top.record), .is_section = true,
     .help =
         "What --out records beyond the result: flows to follow, and links to chart or capture"},
};

const rw_key_table rw_top_keys = {"the scenario", keys, RW_LENGTH(keys), NULL};

static rw_status read_top(rw_scenario *s, const rw_scenario_source *source, rw_diag *diag) {
    rw_node empty = {.text = "", .where = {"the command line", 0}}, *root = &empty;
    s->model.path = source->path;
    if (source->path)
        RW_TRY(rw_document_read(source->path, &s->arena, &root, diag));
    else if (source->text)
        RW_TRY(rw_document_parse(source->text, "the scenario", &s->arena, &root, diag));
    if (root->kind != RW_MAP && !rw_node_is_empty(root))
        return rw_fail_at(diag, root->where,
                          "this is no scenario, which has the keys fabric and jobs; give another "
                          "simulator's file with --fabric or --workload");
    for (const rw_override *o = source->overrides; o < source->overrides + source->override_count;
         o++)
        RW_TRY(rw_document_set(root, o->path, o->value, o->literal, o->origin, &s->arena, diag));
    RW_TRY(rw_section_read(&s->top.section, &rw_top_keys, s, root, root->where, &s->arena, diag));
    s->model.engine_where = rw_where_given(&s->top.section, "engine");
    return rw_require(&s->top.section, "fabric", "{hosts: 128}", diag);
}

static rw_status read_network(rw_scenario *s, const rw_registry *registry, rw_diag *diag) {
    rw_registry *builtin = registry ? NULL : rw_arena_take(&s->arena, sizeof *builtin);
    if (builtin)
        rw_registry_init(builtin);
    s->registry = registry ? registry : builtin;
    if (!s->registry)
        return rw_fail_memory(diag);
    RW_TRY(
        rw_list_network_keys(&s->network_section, s->registry, &s->model.network, &s->arena, diag));
    return rw_read_network(&s->network_section, s->registry, s->top.network, s->top.section.where,
                           &s->arena, diag);
}

/* Any job or fault may be added later, so no setting that serves those gets a warning that it has
 * no effect. */
static rw_status size_without_jobs(rw_scenario *s, rw_diag *diag) {
    rw_model *m = &s->model;
    RW_TRY(rw_regions_find(&m->regions, &m->fabric, diag));
    RW_TRY(rw_size_network(&m->network, &m->fabric, &m->regions, diag));
    return rw_settle_network(&s->network_section, (rw_network_use){NULL, true, true, true, false},
                             &s->arena, diag);
}

/* Adds the job for posted messages after the scenario's own jobs, and gives its empty list of
 * flows. */
static rw_status add_open_job(rw_scenario *s, const rw_node **flows, rw_diag *diag) {
    rw_node *root = rw_arena_take(&s->arena, sizeof *root);
    if (!root)
        return rw_fail_memory(diag);
    *root = s->top.jobs ? *s->top.jobs : (rw_node){.text = "", .where = s->top.section.where};
    if (root->kind != RW_LIST && !rw_node_is_empty(root))
        return RW_OK; /* The reader of jobs refuses it. */
    char index[16] = "";
    rw_append(index, sizeof index, "%u", root->count);
    RW_TRY(rw_document_set(root, index, "{name: messages, flows: []}", false, "a posted message",
                           &s->arena, diag));
    const rw_node *job = root->first;
    while (job->next)
        job = job->next;
    *flows = job->first->next;
    s->top.jobs = root;
    return RW_OK;
}

static rw_status read_work(rw_scenario *s, bool takes_posts, rw_diag *diag) {
    rw_model *m = &s->model;
    rw_job_reader reader = {&m->workload,
                            m->seed,
                            m->network.chunk,
                            0,
                            m->network.isolate,
                            &s->arena,
                            diag,
                            .keys = rw_list_job_keys(s->registry, &s->arena)};
    if (!reader.keys)
        return rw_fail_memory(diag);
    if (takes_posts)
        RW_TRY(add_open_job(s, &reader.open_flows, diag));
    RW_TRY(rw_model_begin_work(m, diag));
    RW_TRY(rw_read_jobs(&reader, s->top.jobs, &s->job_settings));
    RW_TRY(rw_model_prepare_work(m, diag));
    rw_record_algorithms(s->job_settings, &m->workload);
    rw_network_use use = {&m->workload, m->workload.calls.count > 0,
                          rw_next_visible_change(&m->faults, -1) != RW_NEVER ||
                              rw_fabric_can_fail(&s->reliability.values),
                          m->engine == RW_FLOW_ENGINE, false};
    for (size_t i = 0; i < m->faults.list.count; i++)
        use.has_slow_cables |= m->faults.list.items[i].kind == RW_SLOW;
    return rw_settle_network(&s->network_section, use, &s->arena, diag);
}

static void warn_of_unchosen_stack(const rw_scenario *s, rw_diag *diag) {
    const rw_cabling *cabling = s->model.fabric.cabling;
    if (cabling && cabling->format == RW_IBNETDISCOVER && !rw_is_stated(&s->model.network, "stack"))
        rw_warn(diag, rw_where_given(&s->fabric_settings.section, "file"),
                "this is an InfiniBand fabric, but the default stack is %s; set "
                "network.stack=infiniband",
                s->model.network.stack);
}

rw_status rw_scenario_begin(rw_scenario *s, const rw_scenario_source *source, rw_job_need need,
                            rw_diag *diag) {
    RW_TRY(read_top(s, source, diag));
    if (need == RW_JOBS_REQUIRED && !source->takes_posts)
        RW_TRY(rw_require(&s->top.section, "jobs", "[{collective: allreduce, size: 16MiB}]", diag));
    RW_TRY(read_network(s, source->registry, diag));
    RW_TRY(rw_read_site(s->top.site, s->top.section.where, &s->site, &s->arena, diag));
    s->fabric_settings.chip = rw_site_chip(&s->site);
    RW_TRY(rw_read_fabric(s->top.fabric, &s->fabric_settings, &s->model.fabric, &s->arena, diag));
    s->model.clos = s->fabric_settings.is_clos ? &s->fabric_settings.clos : NULL;
    s->model.has_ratio =
        s->fabric_settings.oversubscription && (s->model.clos || s->model.fabric.bigraph_side);
    s->model.has_host_link = s->model.clos || rw_given(&s->fabric_settings.section, "host_link");
    warn_of_unchosen_stack(s, diag);
    RW_TRY(rw_read_nccl(s->top.nccl, &s->model, diag));
    RW_TRY(rw_settle_site(&s->site, &s->fabric_settings, diag));
    return rw_check_site_mtu(&s->site, s->model.network.transport.mtu,
                             s->model.network.transport.header, diag);
}

rw_status rw_scenario_finish(rw_scenario *s, const rw_scenario_source *source, rw_job_need need,
                             rw_diag *diag) {
    rw_where top = s->top.section.where;
    RW_TRY(rw_read_faults(s->top.faults, &s->model.fabric, &s->model.faults, &s->fault_settings,
                          &s->arena, diag));
    RW_TRY(
        rw_read_record(s->top.record, top, &s->model.fabric, &s->record_settings, &s->arena, diag));
    s->model.record = s->record_settings.options;
    RW_TRY(rw_read_reliability(s->top.reliability, &s->model.network, &s->reliability, &s->arena,
                               diag));
    bool has_jobs = s->top.jobs && (s->top.jobs->count || *s->top.jobs->text);
    if (need == RW_JOBS_IGNORED || (need == RW_JOBS_OPTIONAL && !has_jobs))
        return size_without_jobs(s, diag);
    return read_work(s, source->takes_posts, diag);
}

rw_status rw_scenario_list_posts(rw_scenario *s, rw_diag *diag) {
    const rw_workload *workload = &s->model.workload;
    if (!rw_takes_posts(workload))
        return RW_OK;
    uint32_t last = workload->job_count - 1;
    return rw_list_flows(&s->job_settings[last], workload, &workload->jobs[last], &s->arena, diag);
}

void rw_scenario_free(rw_scenario *scenario) {
    if (!scenario)
        return;
    rw_model_free(&scenario->model);
    rw_arena_free(&scenario->arena);
    free(scenario);
}
