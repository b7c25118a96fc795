/* Words each suspect's evidence, and finds the test that would tell it from its rivals. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/formatted.h"
#include "study/pairs/parts.h"

enum { NAMED_RIVALS = 4, TRIED_PARTNERS = 16 };
#define ALL_NICS RW_NONE

typedef struct {
    rw_tracer *tracer;
    rw_pair_study *study;
    const rw_blamed_part *all;
    uint32_t count, index; /* Of `all`, and that of the one being described. */
    /* It and its rivals, less those that are another scope of the same host or switch. */
    uint32_t *parts, part_count;
    const rw_pair_test *slowest;
} case_file;

/* A test between two hosts, on one NIC of each or on all. */
typedef struct {
    uint32_t hosts[2], nic;
    uint32_t crossed; /* Of the case's parts. */
} probe;

static rw_suspect_kind kind_of(rw_scope scope) {
    return scope == RW_LINK           ? RW_SUSPECT_LINK
           : scope >= RW_WHOLE_SWITCH ? RW_SUSPECT_SWITCH
                                      : RW_SUSPECT_HOST;
}

static void append_end(const rw_pair_study *study, uint32_t port, char *text, size_t size) {
    const rw_plan_port *end = &study->plan.ports.items[port];
    const char *logged =
        end->device < study->design->model.fabric.hosts ? study->host_names[end->device] : NULL;
    rw_append(text, size, "%.100s", logged ? logged : rw_device_at(&study->plan, port)->name);
    if (logged)
        rw_append(text, size, "/%.60s", end->alias ? end->alias : end->name);
}

static rw_host_list name_of(const case_file *c, uint32_t part) {
    const rw_pair_study *study = c->study;
    uint32_t index = rw_part_index(c->tracer, part);
    rw_suspect_kind kind = kind_of(rw_scope_of(c->tracer, part));
    rw_host_list name = {""};
    if (kind == RW_SUSPECT_HOST) {
        rw_append(name.text, sizeof name.text, "%s", study->host_names[index]);
    } else if (kind == RW_SUSPECT_SWITCH) {
        rw_append(name.text, sizeof name.text, "%s",
                  study->plan.devices.items[study->plan.servers + index].name);
    } else {
        append_end(study, 2 * index, name.text, sizeof name.text);
        rw_append(name.text, sizeof name.text, " - ");
        append_end(study, 2 * index + 1, name.text, sizeof name.text);
    }
    rw_make_printable(name.text);
    return name;
}

/* The part as the object of a sentence. */
static rw_path words_for(const case_file *c, uint32_t part) {
    static const char *const before[RW_SCOPES] = {"", "the NICs of ", "", "the uplinks of ",
                                                  "the link "};
    return rw_path_of("%s%s", before[rw_scope_of(c->tracer, part)], name_of(c, part).text);
}

/* The whole host or switch that a part is of, or the part itself. */
static uint32_t whole_of(const rw_tracer *t, uint32_t part) {
    rw_scope scope = rw_scope_of(t, part);
    return scope == RW_HOST_NICS || scope == RW_UPLINKS
               ? t->first_part[scope - 1] + rw_part_index(t, part)
               : part;
}

static bool list_parts(case_file *c) {
    const rw_blamed_part *blamed = &c->all[c->index];
    rw_map wholes = {0};
    bool ok = (c->parts = rw_arena_take(&c->study->arena,
                                        (blamed->rival_count + 1ULL) * sizeof *c->parts)) != NULL;
    for (uint32_t i = 0; ok && i <= blamed->rival_count; i++) {
        uint32_t part = i ? blamed->rivals[i - 1] : blamed->part;
        ok = rw_map_add(&wholes, whole_of(c->tracer, part)) != NULL;
        if (wholes.count > c->part_count)
            c->parts[c->part_count++] = part;
    }
    free(wholes.entries);
    return ok;
}

static bool is_crossed(const case_file *c, uint32_t part) {
    return c->tracer->exposures[part].load > 0;
}

/* Leaves the probe in the tracer. It crosses none of the parts if it cannot be run, or if another
 * suspect could slow it. */
static void trace_probe(const case_file *c, probe *p) {
    rw_tracer *t = c->tracer;
    uint32_t each = t->fabric->host.nics;
    bool can_run = true;
    rw_tracer_clear(t);
    rw_trace_host(t, p->hosts[0]);
    rw_trace_host(t, p->hosts[1]);
    for (uint32_t nic = 0; nic < each; nic++)
        if (p->nic == ALL_NICS || p->nic == nic)
            can_run &= rw_trace_nics(t, p->hosts[0] * each + nic, p->hosts[1] * each + nic, 1);
    rw_end_trace(t);
    for (uint32_t i = 0; i < c->count; i++)
        can_run &= i == c->index || !is_crossed(c, c->all[i].part);
    p->crossed = 0;
    for (uint32_t i = 0; can_run && i < c->part_count; i++)
        p->crossed += is_crossed(c, c->parts[i]);
}

/* A probe is the better, the more evenly it divides the parts. */
static uint32_t worth_of(const case_file *c, const probe *p) {
    return RW_MIN(p->crossed, c->part_count - p->crossed);
}

static void try_pair(const case_file *c, uint32_t a, uint32_t b, probe *best) {
    const rw_fabric *f = c->tracer->fabric;
    if (a == b || b >= f->hosts || !c->study->host_names[b] ||
        rw_share_nvlink(f, a * f->host.gpus, b * f->host.gpus))
        return;
    for (uint32_t i = 0; i <= (f->host.nics > 1 ? f->host.nics : 0); i++) {
        probe p = {{a, b}, i ? i - 1 : ALL_NICS, 0};
        trace_probe(c, &p);
        *best = worth_of(c, &p) > worth_of(c, best) ? p : *best;
    }
}

/* Tries the slowest test's hosts with each other, with their neighbours, and with hosts from all
 * over the fabric. */
static probe best_probe(const case_file *c) {
    const rw_pair_test *test = c->slowest;
    uint32_t hosts = c->tracer->fabric->hosts,
             step = (uint32_t)rw_divide_up(test->host_count, TRIED_PARTNERS);
    probe best = {.crossed = 0};
    for (uint32_t i = 0; i < test->host_count; i += step) {
        uint32_t host = test->hosts[i];
        try_pair(c, host, test->hosts[(i + 1) % test->host_count], &best);
        try_pair(c, host, host + 1, &best);
        try_pair(c, host, host - 1, &best);
        for (uint32_t other = 0; other < hosts;
             other += (uint32_t)rw_divide_up(hosts, TRIED_PARTNERS))
            try_pair(c, host, other, &best);
    }
    return best;
}

typedef enum { ANY, CROSSED, NOT_CROSSED } selection;

/* Appends "a, b or c" for the selected parts from `first` on. */
static void append_parts(const case_file *c, uint32_t first, selection wanted, char *text,
                         size_t size) {
    uint32_t total = 0, named = 0;
    for (uint32_t i = first; i < c->part_count; i++)
        total += wanted == ANY || is_crossed(c, c->parts[i]) == (wanted == CROSSED);
    uint32_t most = total > NAMED_RIVALS ? NAMED_RIVALS - 1 : total;
    for (uint32_t i = first; named < most; i++)
        if (wanted == ANY || is_crossed(c, c->parts[i]) == (wanted == CROSSED)) {
            rw_append(text, size, "%s%s",
                      !named               ? ""
                      : named + 1 == total ? " or "
                                           : ", ",
                      words_for(c, c->parts[i]).text);
            named++;
        }
    if (named < total)
        rw_append(text, size, " or %u other parts", total - named);
}

static void describe_probe(const case_file *c, probe *p, char *text, size_t size) {
    const rw_fabric *f = c->tracer->fabric;
    trace_probe(c, p);
    rw_append(text, size, "Run the test between %s and %s", c->study->host_names[p->hosts[0]],
              c->study->host_names[p->hosts[1]]);
    if (p->nic != ALL_NICS)
        rw_append(text, size,
                  " on one GPU of each, with CUDA_VISIBLE_DEVICES=%u and NCCL_IB_HCA set to that "
                  "GPU's NIC",
                  rw_first_gpu_of_nic(f, p->nic));
    rw_append(text, size, ". If it is slow, the cause is ");
    append_parts(c, 0, CROSSED, text, size);
    rw_append(text, size, "; if not, ");
    append_parts(c, 0, NOT_CROSSED, text, size);
    rw_append(text, size, ".%s",
              p->nic != ALL_NICS && c->part_count > 2
                  ? " Do the same on each other GPU, and add the logs to the folder."
                  : "");
}

/* Where every test that crosses one part crosses the others too, one has to be taken away. */
static void describe_removal(const case_file *c, char *text, size_t size) {
    uint32_t part = c->parts[0];
    for (uint32_t i = c->part_count;
         rw_scope_of(c->tracer, c->parts[0]) != RW_WHOLE_SWITCH && i-- > 0;)
        part = rw_scope_of(c->tracer, c->parts[i]) == RW_LINK ? c->parts[i] : part;
    bool is_host_cable =
        rw_scope_of(c->tracer, part) == RW_LINK &&
        rw_is_server(rw_device_at(&c->study->plan, 2 * rw_part_index(c->tracer, part)));
    rw_append(text, size,
              "No choice of hosts separates these. %s %s%s, and repeat the test of %s: if it is "
              "then normal, that was the cause.",
              is_host_cable ? "Replace the cable and optics of" : "Take", words_for(c, part).text,
              is_host_cable ? "" : " out of service", rw_hosts_of_test(c->study, c->slowest).text);
}

static const char *describe_next_test(const case_file *c) {
    char text[2 * RW_MESSAGE_BYTES] = "";
    probe p = best_probe(c);
    if (worth_of(c, &p))
        describe_probe(c, &p, text, sizeof text);
    else
        describe_removal(c, text, sizeof text);
    rw_make_printable(text);
    return rw_arena_print(&c->study->arena, "%s", text);
}

typedef struct {
    uint32_t crossing, slow, failed, others, normal_others;
    bool is_by_chance; /* A hash decides whether some of the tests cross the part. */
} tally;

static tally count_tests(const case_file *c) {
    const rw_blamed_part *blamed = &c->all[c->index];
    const rw_pair_test *tests = c->study->tests.items;
    tally n = {.crossing = (uint32_t)blamed->crossing_count,
               .others = (uint32_t)(c->study->tests.count - blamed->crossing_count)};
    for (size_t i = 0; i < c->study->tests.count; i++)
        n.normal_others += !tests[i].is_slow;
    for (size_t i = 0; i < blamed->crossing_count; i++) {
        const rw_pair_test *test = &tests[blamed->crossings[i].test];
        n.slow += test->is_slow;
        n.failed += test->failure != NULL;
        n.normal_others -= !test->is_slow;
        n.is_by_chance |= blamed->crossings[i].exposure.chance < 1;
    }
    return n;
}

static const char *describe_evidence(const case_file *c, const rw_suspect *suspect) {
    char text[3 * RW_MESSAGE_BYTES] = "";
    const rw_pair_test *test = c->slowest;
    tally n = count_tests(c);
    rw_append(text, sizeof text, "%u of the %u test%s that %s%s %s %s %s", n.slow, n.crossing,
              n.crossing == 1 ? "" : "s", n.is_by_chance ? "may " : "",
              n.crossing == 1 && !n.is_by_chance ? "uses" : "use", words_for(c, c->parts[0]).text,
              n.failed == n.slow ? (n.slow == 1 ? "has" : "have")
              : n.slow == 1      ? "is"
                                 : "are",
              n.failed == n.slow ? "failed"
              : n.failed         ? "slow or failed"
                                 : "slow");
    if (suspect->share > 0)
        rw_append(text, sizeof text, ", at %.0f%% of the expected bandwidth", 100 * suspect->share);
    rw_append(text, sizeof text, ".");
    if (n.others)
        rw_append(text, sizeof text, " Of the %u other%s, %u %s normal.", n.others,
                  n.others == 1 ? "" : "s", n.normal_others, n.normal_others == 1 ? "is" : "are");
    rw_append(text, sizeof text,
              " The worst is of %s, in %s: ", rw_hosts_of_test(c->study, test).text,
              basename(test->where.file));
    if (test->failure)
        rw_append(text, sizeof text, "%s.", test->failure);
    else
        rw_append(text, sizeof text, "%.4g GB/s, against %.4g.",
                  rw_test_bandwidth(test, test->measured),
                  rw_test_bandwidth(test, test->measured) / rw_test_share(test));
    if (n.slow == 1)
        rw_append(text, sizeof text, " One test can be slow by chance, so run it again.");
    if (c->part_count > 1) {
        rw_append(text, sizeof text, " The logs cannot tell it from ");
        append_parts(c, 1, ANY, text, sizeof text);
        rw_append(text, sizeof text, ".");
    }
    rw_make_printable(text);
    return rw_arena_print(&c->study->arena, "%s", text);
}

/* Finds the slowest of the tests that the suspect accounts for, and their typical share. */
static void review_tests(case_file *c, rw_suspect *suspect) {
    double sum = 0, timed = 0;
    for (size_t i = 0; i < c->study->tests.count; i++) {
        const rw_pair_test *test = &c->study->tests.items[i];
        if (test->suspect != c->index)
            continue;
        suspect->slow_tests++;
        sum += test->failure ? 0 : test->excess;
        timed += !test->failure;
        c->slowest = !c->slowest || test->excess > c->slowest->excess ? test : c->slowest;
    }
    suspect->share = timed > 0 ? exp(-sum / timed) : 0;
}

static bool describe(case_file *c) {
    rw_suspect suspect = {.slow_tests = 0};
    review_tests(c, &suspect);
    assert(c->slowest);
    if (!list_parts(c))
        return false;
    uint32_t named = RW_MIN(c->part_count, RW_MAX_ALTERNATIVES + 1);
    rw_named_part *parts = rw_arena_take(&c->study->arena, named * sizeof *parts);
    for (uint32_t i = 0; parts && i < named; i++) {
        parts[i] =
            (rw_named_part){kind_of(rw_scope_of(c->tracer, c->parts[i])),
                            rw_arena_print(&c->study->arena, "%s", name_of(c, c->parts[i]).text)};
        parts = parts[i].name ? parts : NULL;
    }
    if (!parts)
        return false;
    suspect.part = parts[0];
    suspect.alternatives = parts + 1;
    suspect.alternative_count = c->part_count - 1;
    suspect.evidence = describe_evidence(c, &suspect);
    suspect.next_test = suspect.alternative_count ? describe_next_test(c) : NULL;
    return suspect.evidence && (suspect.next_test || !suspect.alternative_count) &&
           RW_PUSH(c->study->suspects, suspect);
}

rw_status rw_describe_suspects(rw_tracer *tracer, const rw_blamed_part *blamed, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (!describe(&(case_file){tracer, tracer->analysis->study, blamed, count, .index = i}))
            return rw_fail_memory(tracer->analysis->diag);
    return RW_OK;
}
