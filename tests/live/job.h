/* Runs a function as the ranks of a job on the loopback, each in a process of its own. */
#ifndef RW_TESTS_LIVE_JOB_H
#define RW_TESTS_LIVE_JOB_H

#include <jansson.h>
#include <limits.h>
#include <netinet/in.h>
#include <railweave/comm.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "live/clock.h"
#include "support.h"

enum { MOST_JOB_RANKS = 16, MOST_JOB_SECONDS = 150 };

typedef struct {
    rw_comm *comm;
    int rank, ranks;
    rw_comm_config config;
    rw_comm_code joined;
} job_rank;

typedef struct {
    int ranks;
    void (*work)(job_rank *me);
    void (*prepare)(job_rank *me); /* Before joining. May be NULL. */
    bool may_fail_to_join;
    const char *settings[4]; /* NAME=VALUE */
} job;

/* cmocka's assertions cannot leave a child, so ranks use these. */
#define expect(holds) expect_at(holds, #holds, "", __LINE__)
#define expect_ok(me, call) expect_outcome(me, call, RW_COMM_OK, "", __LINE__)
#define expect_error(me, call, code, text) expect_outcome(me, call, code, text, __LINE__)

static inline void expect_at(bool holds, const char *what, const char *detail, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d: expected %s %s\n", line, what, detail);
    _exit(1);
}

static inline void expect_outcome(const job_rank *me, rw_comm_code got, rw_comm_code wanted,
                                  const char *text, int line) {
    char what[200] = "";
    rw_append(what, sizeof what, "code %d and '%s' on rank %d, but got %d:", wanted, text, me->rank,
              got);
    expect_at(got == wanted && strstr(rw_comm_error(me->comm), text), what, rw_comm_error(me->comm),
              line);
}

static inline void pause_ms(int milliseconds) {
    struct timespec span = rw_timespec_of(milliseconds * RW_MS);
    nanosleep(&span, NULL);
}

static inline json_t *counters_of(const job_rank *me) {
    char *text = rw_comm_counters(me->comm);
    json_t *counters = json_loads(text, 0, NULL);
    expect(counters);
    free(text);
    return counters;
}

/* True counts as 1. */
static inline json_int_t number_in(const json_t *object, const char *name) {
    const json_t *value = json_object_get(object, name);
    return json_is_true(value) ? 1 : json_integer_value(value);
}

/* A counter of what was dropped, of all peers, or of all their paths; with `path` not -1, of only
 * that one. */
static inline json_int_t count_on_path(const job_rank *me, const char *name, int path) {
    json_t *all = counters_of(me), *peers = json_object_get(all, "peers");
    json_int_t total = number_in(json_object_get(all, "dropped"), name);
    for (size_t i = 0; i < json_array_size(peers); i++) {
        json_t *peer = json_array_get(peers, i), *paths = json_object_get(peer, "paths");
        total += number_in(peer, name);
        for (size_t j = 0; j < json_array_size(paths); j++)
            if (path < 0 || (size_t)path == j)
                total += number_in(json_array_get(paths, j), name);
    }
    json_decref(all);
    return total;
}

static inline json_int_t count_of(const job_rank *me, const char *name) {
    return count_on_path(me, name, -1);
}

/* Each rank gives its number plus the element's, so the sums are known. */
static inline void expect_sums(job_rank *me, size_t count) {
    uint32_t *data = RW_NEW(uint32_t, count), ranks = (uint32_t)rw_comm_size(me->comm);
    for (size_t i = 0; i < count; i++)
        data[i] = (uint32_t)i + (uint32_t)rw_comm_rank(me->comm);
    expect_ok(me, rw_comm_allreduce(me->comm, data, data, count, RW_UINT32, RW_OP_SUM, NULL));
    for (size_t i = 0; i < count; i++)
        expect(data[i] == (uint32_t)i * ranks + ranks * (ranks - 1) / 2);
    free(data);
}

/* Sets a variable to the absolute path of a folder in the test's scratch folder. */
static inline void point_into_scratch(const char *variable, const char *folder) {
    char path[PATH_MAX] = "";
    expect(getcwd(path, sizeof path));
    rw_append(path, sizeof path, "/%s", folder);
    setenv(variable, path, 1);
}

static inline void be_rank(const job *j, int rank, int port) {
    job_rank me = {.rank = rank,
                   .ranks = j->ranks,
                   .config = {sizeof me.config, rank, j->ranks, "127.0.0.1", .port = port}};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(MOST_JOB_SECONDS);
    const int caught_by_cmocka[] = {SIGSEGV, SIGFPE, SIGILL, SIGBUS};
    for (size_t i = 0; i < RW_LENGTH(caught_by_cmocka); i++)
        (void)signal(caught_by_cmocka[i], SIG_DFL);
    point_into_scratch("XDG_CONFIG_HOME", "config"); /* The user's own key is never touched. */
    unsetenv("RAILWEAVE_KEY");
    setenv("RAILWEAVE_JOB", "test", 1);
    for (size_t i = 0; i < RW_LENGTH(j->settings) && j->settings[i]; i++)
        putenv((char *)j->settings[i]);
    if (j->prepare)
        j->prepare(&me);
    me.joined = rw_comm_init(&me.comm, &me.config);
    if (!j->may_fail_to_join)
        expect_ok(&me, me.joined);
    j->work(&me);
    rw_comm_destroy(me.comm);
    exit(0);
}

typedef struct {
    int ranks, port_holder;
    pid_t children[MOST_JOB_RANKS];
} running_job;

/* A rank that is to die calls _exit(0), which does not tell its peers. */
static inline running_job start_job(job j) {
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    running_job running = {j.ranks, .port_holder = socket(AF_INET, SOCK_STREAM, 0)};
    setsockopt(running.port_holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    assert_int_equal(bind(running.port_holder, (struct sockaddr *)&address, size), 0);
    getsockname(running.port_holder, (struct sockaddr *)&address, &size);
    (void)fflush(NULL);
    for (int rank = 0; rank < j.ranks; rank++)
        if (!(running.children[rank] = fork()))
            be_rank(&j, rank, ntohs(address.sin_port));
    return running;
}

static inline void finish_job(running_job running) {
    int failures = 0;
    for (int rank = 0; rank < running.ranks; rank++) {
        int status = 0;
        failures += waitpid(running.children[rank], &status, 0) < 0 || status != 0;
    }
    close(running.port_holder);
    assert_int_equal(failures, 0);
}

static inline void run_job(job j) {
    finish_job(start_job(j));
}

/* For jobs that mostly wait. */
static inline void run_together(job first, job second) {
    running_job running = start_job(first);
    run_job(second);
    finish_job(running);
}

/* Through shared memory, and then over UDP. */
static inline void run_both_ways(job j) {
    run_job(j);
    j.settings[RW_LENGTH(j.settings) - 1] = "RAILWEAVE_SHM=0";
    run_job(j);
}

#endif
