/* htsim's connection matrix: counts, then flows and triggers in any order. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/suggest.h"
#include "workload/formats/traffic_file.h"

typedef enum { NODES, CONNECTIONS, TRIGGERS, FAILURES, COUNTS, TRIGGER = COUNTS, FAILURE } keyword;
static const char *const keywords[] = {"Nodes",    "Connections", "Triggers",
                                       "Failures", "trigger",     "failure"};

typedef enum { START, SIZE, ID, PRIO, MSG, WAITS_ON, ON_SENT, ON_RECEIVED, ATTRIBUTES } attribute;
static const char *const attributes[ATTRIBUTES] = {
    "start", "size", "id", "prio", "msg", "trigger", "send_done_trigger", "recv_done_trigger"};

typedef struct {
    uint32_t declared, first_used; /* The lines that declare and first use it, or 0. */
    uint32_t activators;           /* The flows that activate it. */
} trigger_use;

/* Finds flows or triggers by id. Most files number them 1, 2, 3 and so on, and that needs no table.
 */
typedef struct {
    size_t first;         /* The index of the file's first one. */
    uint64_t consecutive; /* This many have their place in the file as their id. */
    rw_map others;        /* By id: an index plus one. */
} id_table;

typedef struct {
    rw_tokenizer *words;
    rw_workload *workload;
    rw_job *job;
    uint32_t declared[COUNTS], declared_at[COUNTS], listed[COUNTS];
    id_table flow_ids, trigger_ids;
    RW_VECTOR(trigger_use) uses;
    rw_time start_unit; /* The unit of a start time that states none. */
    bool warned_of_prio;
} matrix;

static rw_status find_name(rw_tokenizer *words, const char *const *names, uint32_t count,
                           const char *what, uint32_t *index) {
    for (*index = 0; *index < count; ++*index)
        if (rw_tokenizer_is(words, names[*index]))
            return RW_OK;
    rw_suggestion suggestion = {.typed = words->word};
    for (uint32_t i = 0; i < count; i++)
        rw_suggestion_offer(&suggestion, names[i]);
    return rw_fail_at(words->diag, words->where, "'%s' is no %s; %s", words->word, what,
                      rw_suggestion_advice(&suggestion));
}

/* Gives the index that `id` stands for, which for a new id is `next`. False when memory is short.
 */
static bool look_up(id_table *ids, uint64_t id, size_t next, uint32_t *index) {
    assert(id > 0);
    if (id == ids->consecutive + 1 && next == ids->first + ids->consecutive)
        ids->consecutive++;
    if (id <= ids->consecutive) {
        *index = (uint32_t)(ids->first + id - 1);
        return true;
    }
    rw_map_entry *entry = rw_map_add(&ids->others, id);
    if (!entry)
        return false;
    entry->number = entry->number ? entry->number : next + 1;
    *index = (uint32_t)entry->number - 1;
    return true;
}

/* Reads a trigger's id, and adds the trigger at its first mention. */
static rw_status read_trigger_id(matrix *m, uint32_t *index) {
    uint32_t id = 0;
    RW_TRY(rw_tokenizer_count(m->words, "the trigger's id", 1, UINT32_MAX, &id));
    size_t next = m->workload->triggers.count;
    if (!look_up(&m->trigger_ids, id, next, index) ||
        (*index == next && !(RW_PUSH(m->workload->triggers, (rw_trigger){.id = id}) &&
                             RW_PUSH(m->uses, (trigger_use){.first_used = m->words->where.line}))))
        return rw_fail_memory(m->words->diag);
    return RW_OK;
}

static rw_status read_trigger(matrix *m) {
    enum { TRIGGER_ID, ONESHOT, MULTISHOT, BARRIER, COUNT };
    static const char *const parts[] = {"id", "oneshot", "multishot", "barrier", "count"};
    rw_tokenizer *words = m->words;
    uint32_t index = RW_NONE, count = 0, kind = 0, kinds = 0;
    for (uint32_t part; rw_tokenizer_next(words);) {
        RW_TRY(find_name(words, parts, RW_LENGTH(parts), "part of a trigger", &part));
        if (part == TRIGGER_ID && index == RW_NONE) {
            RW_TRY(read_trigger_id(m, &index));
        } else if (part == COUNT && !count) {
            RW_TRY(rw_tokenizer_count(words, "count", 1, UINT32_MAX, &count));
        } else {
            kind = part;
            kinds += part == TRIGGER_ID || part == COUNT ? 2 : 1;
        }
    }
    if (index == RW_NONE || kinds != 1 || (kind == BARRIER) != (count > 0))
        return rw_fail_at(words->diag, words->where,
                          "write a trigger as 'trigger id N', then 'oneshot', 'multishot' or "
                          "'barrier count N'");
    rw_trigger *trigger = &m->workload->triggers.items[index];
    trigger_use *use = &m->uses.items[index - m->trigger_ids.first];
    if (use->declared)
        return rw_fail_at(words->diag, words->where,
                          "trigger %u was declared on line %u; give this one another id",
                          trigger->id, use->declared);
    use->declared = words->where.line;
    trigger->threshold = kind == ONESHOT ? 1 : count;
    m->listed[TRIGGERS]++;
    return RW_OK;
}

static rw_status read_host(matrix *m, const char *what, uint32_t *gpu) {
    uint32_t hosts = m->declared_at[NODES] ? m->declared[NODES] : m->job->ranks, rank = 0;
    RW_TRY(rw_tokenizer_count(m->words, what, 0, hosts - 1, &rank));
    *gpu = m->job->gpus[rank];
    return RW_OK;
}

static rw_status read_attribute(matrix *m, attribute which, rw_flow *flow, uint64_t *id) {
    rw_tokenizer *words = m->words;
    uint64_t ignored = 0;
    rw_time start = 0;
    switch (which) {
    case START:
        RW_TRY(rw_tokenizer_time(words, "start", m->start_unit, 0, RW_MAX_START, &start));
        flow->start += start;
        return RW_OK;
    case SIZE:
        RW_TRY(rw_tokenizer_quantity(words, "size", RW_SIZE, 0, RW_MAX_SIZE, &flow->bytes));
        if (!flow->bytes)
            return rw_fail_at(words->diag, words->where,
                              "size 0 is an endless flow in htsim, which sends until the "
                              "simulation ends, and a run here ends when its flows do; give it the "
                              "bytes that it should send");
        return RW_OK;
    case ID:
        return rw_tokenizer_quantity(words, "id", RW_COUNT, 1, INT64_MAX, id);
    case PRIO:
        if (!m->warned_of_prio)
            rw_warn(words->diag, words->where,
                    "prio has no effect, as in htsim_uec; only htsim's NDP orders flows by it");
        m->warned_of_prio = true;
        return rw_tokenizer_quantity(words, "prio", RW_COUNT, 0, INT64_MAX, &ignored);
    case MSG:
        return rw_tokenizer_next_is_number(words)
                   ? rw_tokenizer_quantity(words, "msg", RW_COUNT, 0, INT64_MAX, &ignored)
                   : RW_OK;
    case WAITS_ON:
        return read_trigger_id(m, &flow->waits_on);
    default: {
        uint32_t *trigger = which == ON_SENT ? &flow->on_sent : &flow->on_received;
        RW_TRY(read_trigger_id(m, trigger));
        m->uses.items[*trigger - m->trigger_ids.first].activators++;
        return RW_OK;
    }
    }
}

/* Only messages may repeat an id, and they then share the first one's connection. */
static rw_status claim_id(matrix *m, uint64_t id, bool is_message, rw_flow *flow) {
    uint32_t index = 0;
    if (!look_up(&m->flow_ids, id, m->workload->flows.count, &index))
        return rw_fail_memory(m->words->diag);
    if (index < m->workload->flows.count) {
        const rw_flow *first = &m->workload->flows.items[index];
        if (!is_message || first->leader == RW_NONE || first->from != flow->from ||
            first->to != flow->to)
            return rw_fail_at(m->words->diag, m->words->where,
                              "id %llu is taken by line %u; only 'msg' lines between the same two "
                              "hosts may share an id",
                              (unsigned long long)id, first->line);
    }
    if (is_message)
        flow->leader = index;
    return RW_OK;
}

static rw_status read_flow(matrix *m) {
    rw_tokenizer *words = m->words;
    rw_flow flow = rw_plain_flow(m->workload, m->job, 0, 0, 0, 0);
    bool given[ATTRIBUTES] = {0};
    uint64_t id = 0;
    flow.line = words->where.line;
    RW_TRY(read_host(m, "the source", &flow.from));
    if (!rw_tokenizer_next(words) || !rw_tokenizer_is(words, "->"))
        return rw_fail_at(words->diag, words->where, "begin a flow with its hosts, as in 0->13");
    RW_TRY(read_host(m, "the destination", &flow.to));
    for (uint32_t which; rw_tokenizer_next(words); given[which] = true) {
        RW_TRY(find_name(words, attributes, ATTRIBUTES, "attribute of a flow", &which));
        if (given[which])
            return rw_fail_at(words->diag, words->where, "%s is given twice; remove one",
                              attributes[which]);
        RW_TRY(read_attribute(m, which, &flow, &id));
    }
    if (!given[SIZE])
        return rw_fail_at(words->diag, words->where, "this flow has no size; add 'size BYTES'");
    if (!given[START] && !given[WAITS_ON])
        return rw_fail_at(words->diag, words->where,
                          "this flow never starts; add 'start MICROSECONDS' or 'trigger ID'");
    if (given[WAITS_ON] && flow.start != m->job->start)
        rw_warn(words->diag, words->where, "start has no effect on a flow that has a trigger");
    if (id)
        RW_TRY(claim_id(m, id, given[MSG], &flow));
    m->listed[CONNECTIONS]++;
    return rw_add_flow(m->workload, flow, words->diag);
}

static rw_status read_count(matrix *m, keyword key) {
    rw_tokenizer *words = m->words;
    if (m->declared_at[key])
        return rw_fail_at(words->diag, words->where, "%s was given on line %u; remove one",
                          keywords[key], m->declared_at[key]);
    m->declared_at[key] = words->where.line;
    RW_TRY(rw_tokenizer_count(words, keywords[key], key == NODES,
                              key == NODES ? RW_MAX_GPUS : RW_MAX_FLOWS, &m->declared[key]));
    if (key == NODES && m->declared[key] > m->job->ranks)
        return rw_fail_at(words->diag, words->where,
                          "Nodes is %u, but the job has only %u GPUs; use a larger fabric",
                          m->declared[key], m->job->ranks);
    return rw_tokenizer_end_line(words);
}

static rw_status read_line(matrix *m) {
    uint32_t key = 0;
    if (rw_tokenizer_next_is_number(m->words))
        return read_flow(m);
    rw_tokenizer_next(m->words);
    RW_TRY(find_name(m->words, keywords, RW_LENGTH(keywords),
                     "flow or keyword of an htsim connection matrix", &key));
    if (key == FAILURE)
        return rw_fail_at(m->words->diag, m->words->where,
                          "failure records are not read, and htsim itself aborts on them; remove "
                          "this line");
    return key == TRIGGER ? read_trigger(m) : read_count(m, key);
}

static rw_status check_triggers(const matrix *m) {
    bool warned = false;
    for (size_t i = 0; i < m->uses.count; i++) {
        const trigger_use *use = &m->uses.items[i];
        const rw_trigger *trigger = &m->workload->triggers.items[m->trigger_ids.first + i];
        if (!use->declared)
            return rw_fail_at(m->words->diag, ((rw_where){m->job->file, use->first_used}),
                              "trigger %u is not declared; add 'trigger id %u oneshot'",
                              trigger->id, trigger->id);
        if (!warned && trigger->threshold && use->activators > trigger->threshold) {
            rw_warn(m->words->diag, (rw_where){m->job->file, use->declared},
                    "%u flows activate trigger %u, and those after the first %u have no effect",
                    use->activators, trigger->id, trigger->threshold);
            warned = true;
        }
    }
    return RW_OK;
}

/* The latest of the starts that have no unit. */
typedef struct {
    double value;
    rw_where where;
    bool any_has_fraction;
} latest_start;

/* Reads the value after a "start". */
static void note_start(rw_tokenizer *ahead, latest_start *latest) {
    double value = 0;
    if (!rw_tokenizer_next(ahead) || rw_parse_real(ahead->word, &value) || value == 0)
        return;
    rw_tokenizer_join_unit(ahead, RW_TIME);
    if (rw_parse_real(ahead->word, &value))
        return;
    const char *point = strchr(ahead->word, '.');
    latest->any_has_fraction |= point && strcmp(point, ".0") != 0;
    if (value > latest->value) {
        latest->value = value;
        latest->where = ahead->where;
    }
}

/* No other attribute has an a, so the lines of triggered flows are passed over quickly. */
static latest_start find_latest_start(rw_tokenizer ahead) {
    latest_start latest = {0};
    while (rw_tokenizer_seek_any(&ahead, "aA"))
        while (rw_tokenizer_next(&ahead))
            if (rw_tokenizer_is(&ahead, attributes[START]))
                note_start(&ahead, &latest);
    return latest;
}

/* htsim_uec reads start in microseconds, and ConnectionMatrix::save writes those with decimals. But
 * htsim's generators write whole picoseconds, which Broadcom's htsim and the SPCL fork read. A
 * packet simulation rarely lasts 0.1 s, so the size of the numbers tells the two apart. */
static rw_status choose_start_unit(matrix *m) {
    enum { AMBIGUOUS_FROM = 100000, PICOSECONDS_FROM = 1000000 };
    latest_start latest = find_latest_start(*m->words);
    m->start_unit = RW_US;
    if (latest.any_has_fraction || latest.value < AMBIGUOUS_FROM)
        return RW_OK;
    if (latest.value < PICOSECONDS_FROM)
        return rw_fail_at(m->words->diag, latest.where,
                          "start %.0f could be picoseconds, as htsim's generators write it, or "
                          "microseconds, as htsim_uec reads it; put ps or us after each start",
                          latest.value);
    m->start_unit = 1;
    rw_warn(m->words->diag, latest.where,
            "start is read in picoseconds, as htsim's generators write it, so the last is at %.6g "
            "us; if the file is in microseconds, put us after each start",
            latest.value / (double)RW_US);
    return RW_OK;
}

static rw_status read_matrix(matrix *m) {
    RW_TRY(choose_start_unit(m));
    while (rw_tokenizer_seek(m->words))
        RW_TRY(read_line(m));
    for (keyword key = CONNECTIONS; key < COUNTS; key++)
        if (m->declared_at[key] && m->declared[key] != m->listed[key])
            return rw_fail_at(m->words->diag, ((rw_where){m->job->file, m->declared_at[key]}),
                              "%s is %u, but the file lists %u; make them agree", keywords[key],
                              m->declared[key], m->listed[key]);
    return check_triggers(m);
}

rw_status rw_read_htsim_matrix(rw_tokenizer *words, rw_workload *workload, rw_job *job) {
    matrix m = {words, workload, job, .flow_ids.first = workload->flows.count,
                .trigger_ids.first = workload->triggers.count};
    rw_status status = read_matrix(&m);
    free(m.flow_ids.others.entries);
    free(m.trigger_ids.others.entries);
    free(m.uses.items);
    return status;
}
