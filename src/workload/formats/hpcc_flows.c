/* The flows of HPCC and its descendants: a count, then a record for each flow.
 *
 *   HPCC, PowerTCP, Reverie   source destination priority port bytes seconds
 *   ConWeave                  source destination priority bytes seconds
 *   ns3-rdma (refused)        source destination priority packets start stop
 */
#include <string.h>

#include "workload/formats/traffic_file.h"

enum { CONWEAVE_COLUMNS = 5, HPCC_COLUMNS = 6, HPCC_USUAL_PORT = 100 };

/* Counts the numbers left on this line, and so not the units that stand apart from them. */
static uint32_t count_numbers(rw_tokenizer ahead) {
    uint32_t count = 0;
    do
        count += rw_tokenizer_next_is_number(&ahead);
    while (rw_tokenizer_next(&ahead));
    return count;
}

/* A number as it is written in a record. */
typedef struct {
    double value; /* Negative if it has a unit, or is no number. */
    bool has_point;
} column;

static column column_at(rw_tokenizer ahead, uint32_t index) {
    column found = {-1, false};
    for (uint32_t i = 0; i <= index; i++)
        rw_tokenizer_next(&ahead);
    rw_tokenizer_join_unit(&ahead, RW_SIZE);
    rw_tokenizer_join_unit(&ahead, RW_TIME);
    if (!rw_parse_real(ahead.word, &found.value))
        found.has_point = strchr(ahead.word, '.') != NULL;
    return found;
}

/* Refuses a record whose columns would pass for the format's, but hold another's. */
static rw_status check_columns(const rw_tokenizer *words, uint32_t columns) {
    enum { LONGEST_SECONDS = 64 }; /* Past any time that these simulators are given. */
    column fourth = column_at(*words, 3), fifth = column_at(*words, 4);
    if (columns == CONWEAVE_COLUMNS) {
        if (fourth.value == HPCC_USUAL_PORT && !fifth.has_point && fifth.value > LONGEST_SECONDS)
            return rw_fail_at(
                words->diag, words->where,
                "this looks like an HPCC flow without its start; add the seconds at "
                "the end. If it is ConWeave's 'bytes seconds', put s after the start");
        return RW_OK;
    }
    bool fifth_may_be_a_time = fifth.value >= 0 && fifth.value <= LONGEST_SECONDS;
    bool precedes_sixth = fifth.value < column_at(*words, 5).value;
    if (fifth_may_be_a_time && (fifth.has_point || fourth.value > UINT16_MAX ||
                                (precedes_sixth && fourth.value != HPCC_USUAL_PORT)))
        return rw_fail_at(
            words->diag, words->where,
            "this looks like ns3-rdma's flow, with a packet count, a start and a stop "
            "time. That is not read, since the packets' size is in another file and "
            "no flow is cut short here; write 'source destination priority bytes "
            "seconds'. If it is HPCC's flow of %g bytes, put B after the size",
            fifth.value);
    return RW_OK;
}

/* With a topology in HPCC's or SimAI's format, the numbers are that file's node ids, which count
 * switches too. Otherwise they are ranks. */
static rw_status read_end(rw_tokenizer *words, const char *what, const rw_fabric *fabric,
                          const rw_job *job, uint32_t *gpu) {
    size_t nodes = fabric->gpu_of_node.count;
    uint32_t node = 0;
    RW_TRY(rw_tokenizer_count(words, what, 0, (nodes ? (uint32_t)nodes : job->ranks) - 1, &node));
    uint32_t rank = nodes ? fabric->gpu_of_node.items[node] : node;
    if (rank == RW_NONE)
        return rw_fail_at(words->diag, words->where,
                          "%s is node %u, which the topology lists as a switch; name a host", what,
                          node);
    if (rank >= job->ranks)
        return rw_fail_at(words->diag, words->where,
                          "%s is host %u, but the job has %u GPUs; give it more", what, rank,
                          job->ranks);
    *gpu = job->gpus[rank];
    return RW_OK;
}

static rw_status read_record(rw_tokenizer *words, rw_workload *workload, const rw_job *job,
                             uint32_t columns, uint32_t *priority) {
    rw_flow flow = rw_plain_flow(workload, job, 0, 0, 0, 0);
    uint32_t port = 0;
    rw_time start = 0;
    RW_TRY(check_columns(words, columns));
    RW_TRY(read_end(words, "the source", workload->fabric, job, &flow.from));
    RW_TRY(read_end(words, "the destination", workload->fabric, job, &flow.to));
    RW_TRY(rw_tokenizer_count(words, "the priority", 0, 7, priority));
    if (columns == HPCC_COLUMNS)
        RW_TRY(rw_tokenizer_count(words, "the port", 0, UINT16_MAX, &port));
    RW_TRY(rw_tokenizer_quantity(words, "the size", RW_SIZE, 0, RW_MAX_SIZE, &flow.bytes));
    RW_TRY(rw_tokenizer_time(words, "the start", RW_SECOND, 0, RW_MAX_START, &start));
    flow.start += start;
    flow.line = words->where.line;
    return rw_add_flow(workload, flow, words->diag);
}

/* Sets `columns` from the first line of flows, and holds each later line to it. The simulators read
 * a stream of words, so a line may hold several records. */
static rw_status check_line(const rw_tokenizer *words, uint32_t *columns) {
    uint32_t numbers = count_numbers(*words);
    if (!*columns && (numbers % HPCC_COLUMNS == 0 || numbers == CONWEAVE_COLUMNS))
        *columns = numbers == CONWEAVE_COLUMNS ? CONWEAVE_COLUMNS : HPCC_COLUMNS;
    if (!*columns)
        return rw_fail_at(
            words->diag, words->where,
            "this flow has %u column%s; HPCC's has 'source destination priority port "
            "bytes seconds', with spaces between, and ConWeave's the same without the "
            "port",
            numbers, numbers == 1 ? "" : "s");
    if (numbers % *columns)
        return rw_fail_at(words->diag, words->where,
                          "this flow has %u columns, and the first has %u; make them agree",
                          numbers, *columns);
    return RW_OK;
}

rw_status rw_read_hpcc_flows(rw_tokenizer *words, rw_workload *workload, rw_job *job) {
    rw_where header = words->where;
    uint32_t declared = 0, listed = 0, first_priority = 0, columns = 0, checked_line = 0;
    if (count_numbers(*words) % HPCC_COLUMNS != 1)
        return rw_fail_at(words->diag, header,
                          "not a workload: htsim's begins with 'Nodes', and HPCC's with the number "
                          "of flows alone on a line");
    RW_TRY(rw_tokenizer_count(words, "the number of flows", 0, RW_MAX_FLOWS, &declared));
    for (; listed < declared && rw_tokenizer_seek(words) && rw_tokenizer_next_is_number(words);
         listed++) {
        uint32_t priority = 0;
        if (checked_line != words->where.line)
            RW_TRY(check_line(words, &columns));
        checked_line = words->where.line;
        RW_TRY(read_record(words, workload, job, columns, &priority));
        first_priority = listed ? first_priority : priority;
        if (priority != first_priority)
            return rw_fail_at(words->diag, words->where,
                              "this flow has priority %u and the first has %u, but a job's flows "
                              "share one queue; give each priority a file and a job of its own, "
                              "with 'network.isolate: true'",
                              priority, first_priority);
        if (listed + 1 < declared && !rw_tokenizer_next_is_number(words))
            RW_TRY(rw_tokenizer_end_line(words));
    }
    if (listed < declared)
        return rw_fail_at(words->diag, header,
                          "the file declares %u flows, but lists %u up to line %u; make them agree",
                          declared, listed, words->where.line);
    /* HPCC's own file lists more than it declares, and ends with help text. */
    for (; rw_tokenizer_seek(words); rw_tokenizer_skip_line(words))
        listed += rw_tokenizer_next_is_number(words);
    if (listed > declared)
        rw_warn(words->diag, header,
                "the file declares %u flows and lists %u; the rest are left out, as HPCC does",
                declared, listed);
    return RW_OK;
}
