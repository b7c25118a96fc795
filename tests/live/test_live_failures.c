/* Ranks that disagree, die, leave, stall or abort. */
#include <pthread.h>

#include "job.h"

#define QUICK_DEATH "RAILWEAVE_DEAD_AFTER=1s"

enum { LONG = 512000 };

static rw_comm_code long_sum(job_rank *me, size_t count, rw_comm_type type) {
    float *data = RW_NEW(float, count);
    rw_comm_code code = rw_comm_allreduce(me->comm, data, data, count, type, RW_OP_SUM, NULL);
    free(data);
    return code;
}

static void disagree(job_rank *me) {
    float data[4] = {1};
    expect_error(me, long_sum(me, me->rank ? LONG : LONG / 2, RW_FLOAT32), RW_COMM_MISMATCH,
                 "rank 0 called allreduce of 256000 float by sum, but 3 others called allreduce of "
                 "512000 float by sum");
    expect_error(me, long_sum(me, me->rank ? 5120 : 2560, RW_FLOAT32), RW_COMM_MISMATCH,
                 "rank 0 called allreduce of 2560 ");
    expect_error(me, long_sum(me, 1, me->rank == 2 ? RW_INT32 : RW_FLOAT32), RW_COMM_MISMATCH,
                 "rank 2 called allreduce of 1 int32");
    expect_error(me, me->rank == 3 ? rw_comm_barrier(me->comm, NULL) : long_sum(me, 0, RW_FLOAT32),
                 RW_COMM_MISMATCH, "rank 3 called barrier,");
    expect_error(me, rw_comm_broadcast(me->comm, data, 4, RW_FLOAT32, me->rank == 1, NULL),
                 RW_COMM_MISMATCH, "rank 1 called broadcast of 4 float with root 1");
    const size_t offsets[] = {0, 1, 2, 3}, ones[] = {1, 1, 1, 1}, fewer[] = {1, 0, 1, 1};
    float out[4] = {0};
    expect_error(me,
                 rw_comm_alltoallv(me->comm, data, ones, offsets, out, me->rank == 3 ? fewer : ones,
                                   offsets, RW_FLOAT32, NULL),
                 RW_COMM_MISMATCH, "rank 1 sends 1 more elements than rank 3 expects");
    expect(data[0] == 1 && out[0] == 0);
    expect_sums(me, 1000);
}

/* github.com/NVIDIA/nccl/issues/1394 */
static void mismatch__names_the_odd_rank_on_every_rank(void **state) {
    run_both_ways((job){4, .work = disagree});
}

static void receive_too_little(job_rank *me) {
    uint8_t data[8] = {0};
    if (me->rank == 0)
        expect_ok(me, rw_comm_send(me->comm, "1234567", 8, RW_UINT8, 1, 0, NULL));
    expect_error(me,
                 me->rank ? rw_comm_receive(me->comm, data, 4, RW_UINT8, 0, 0, NULL)
                          : rw_comm_barrier(me->comm, NULL),
                 RW_COMM_MISMATCH, "rank 0 sent 8 bytes, but rank 1 expected 4");
    expect(!data[0] && !data[4]);
}

static void receive__of_another_size_fails_on_both_ranks(void **state) {
    run_job((job){2, .work = receive_too_little});
}

/* The small message is eager, and the large one needs an RTS. */
static void receive_another_type(job_rank *me) {
    const size_t counts[] = {0, 2, 5 << 20};
    for (size_t i = 0; i < RW_LENGTH(counts); i++) {
        job_rank part = *me;
        int32_t *data = RW_NEW(int32_t, counts[i] + 1);
        data[0] = me->rank;
        expect_ok(me, rw_comm_split(me->comm, 0, 0, &part.comm));
        rw_comm_code code =
            me->rank ? rw_comm_receive(part.comm, data, counts[i], RW_FLOAT32, 0, 0, NULL)
                     : rw_comm_send(part.comm, data, counts[i], RW_INT32, 1, 0, NULL);
        expect_error(&part, code || me->rank ? code : rw_comm_barrier(part.comm, NULL),
                     RW_COMM_MISMATCH, "rank 0 sent int32, but rank 1 expected float");
        expect(data[0] == me->rank);
        rw_comm_destroy(part.comm);
        free(data);
    }
}

static void receive__of_another_type_fails_on_both_ranks(void **state) {
    run_both_ways((job){2, .work = receive_another_type});
}

static void carry_on(job_rank *me, int survivors, int place) {
    rw_comm *rest = NULL;
    expect_ok(me, rw_comm_shrink(me->comm, &rest));
    rw_comm_destroy(me->comm);
    me->comm = rest;
    expect(rw_comm_size(rest) == survivors && rw_comm_rank(rest) == place);
    expect_sums(me, LONG);
}

static rw_comm_code sum_until_failure(job_rank *me) {
    rw_comm_code code = RW_COMM_OK;
    while (code == RW_COMM_OK)
        code = long_sum(me, LONG, RW_FLOAT32);
    return code;
}

/* A rank that finishes a call may not have sent its last messages yet. So the victim lives until
 * all have left the sum, and the barrier that shows it may fail on the others. */
static void sum_and_lose(job_rank *me, int victim) {
    expect_sums(me, 100);
    rw_comm_code code = rw_comm_barrier(me->comm, NULL);
    if (me->rank != victim)
        return;
    expect_ok(me, code);
    rw_comm_work *work = NULL;
    float *data = RW_NEW(float, LONG);
    expect_ok(me, rw_comm_allreduce(me->comm, data, data, LONG, RW_FLOAT32, RW_OP_SUM, &work));
    pause_ms(2);
    _exit(0);
}

static void lose_rank_two(job_rank *me) {
    sum_and_lose(me, 2);
    expect_error(me, sum_until_failure(me), RW_COMM_LOST, "rank 2 is dead");
    expect_error(me, rw_comm_barrier(me->comm, NULL), RW_COMM_LOST, "rank 2 is dead");
    carry_on(me, 4, me->rank - (me->rank > 2));
}

static void death__is_named_on_every_rank_and_the_survivors_carry_on(void **state) {
    run_together((job){5, lose_rank_two, .settings = {QUICK_DEATH}},
                 (job){5, lose_rank_two, .settings = {QUICK_DEATH, "RAILWEAVE_SHM=0"}});
}

static void lose_two_ranks(job_rank *me) {
    sum_and_lose(me, 0);
    expect_error(me, sum_until_failure(me), RW_COMM_LOST, "rank 0 is dead");
    if (me->rank == 3)
        _exit(0);
    carry_on(me, 2, me->rank - 1);
}

static void shrink__also_drops_a_rank_that_dies_during_it(void **state) {
    run_job((job){4, lose_two_ranks, .settings = {QUICK_DEATH}});
}

static void exit_before_a_subgroup_is_used(job_rank *me, int victim) {
    job_rank part = *me;
    expect_ok(me, rw_comm_split(me->comm, 0, 0, &part.comm));
    expect_ok(me, rw_comm_barrier(me->comm, NULL));
    if (me->rank == victim) {
        pause_ms(100);
        _exit(0);
    }
    expect_error(&part, long_sum(&part, 10, RW_FLOAT32), RW_COMM_LOST,
                 victim ? "rank 1 is dead" : "rank 0 is dead");
    rw_comm_destroy(part.comm);
}

static void first_exits(job_rank *me) {
    exit_before_a_subgroup_is_used(me, 0);
}

static void second_exits(job_rank *me) {
    exit_before_a_subgroup_is_used(me, 1);
}

/* github.com/pytorch/gloo/issues/520 */
static void subgroup__notices_a_rank_that_died_before_its_first_use(void **state) {
    run_together((job){2, first_exits, .settings = {QUICK_DEATH}},
                 (job){2, second_exits, .settings = {QUICK_DEATH, "RAILWEAVE_SHM=0"}});
}

static void leave_early(job_rank *me) {
    if (me->rank == 1) {
        expect_ok(me, long_sum(me, LONG, RW_FLOAT32));
        return;
    }
    expect_error(me, sum_until_failure(me), RW_COMM_LOST, "rank 1 has left");
    carry_on(me, 5, me->rank - (me->rank > 1));
}

static void leaving__fails_only_what_needs_the_rank(void **state) {
    run_both_ways((job){6, .work = leave_early});
}

/* To the library, a caller that sleeps is as absent as one that computes. */
static void compute_for_long(job_rank *me) {
    expect_sums(me, 1);
    if (me->rank == 1)
        pause_ms(1500);
    expect_sums(me, LONG);
}

static void computing__is_not_taken_for_death(void **state) {
    run_job((job){3, compute_for_long, .settings = {QUICK_DEATH}});
}

static void never_call(job_rank *me) {
    while (me->rank == 1 && !count_of(me, "early_bytes"))
        pause_ms(5);
    while (me->rank == 1 && count_of(me, "early_bytes")) /* The failure drops what came early. */
        pause_ms(5);
    expect_error(me, rw_comm_barrier(me->comm, NULL), RW_COMM_TIMEOUT, "waiting for rank 1");
}

static void timeout__names_the_rank_that_is_awaited(void **state) {
    run_job((job){2, never_call, .settings = {"RAILWEAVE_TIMEOUT=2s"}});
}

static void *abort_soon(void *comm) {
    pause_ms(150);
    rw_comm_abort(comm);
    return NULL;
}

static void abort_midway(job_rank *me) {
    pthread_t thread = 0;
    expect(me->rank != 1 || pthread_create(&thread, NULL, abort_soon, me->comm) == 0);
    expect_error(me, sum_until_failure(me), RW_COMM_ABORTED, "aborted the communicator");
    expect(me->rank != 1 || pthread_join(thread, NULL) == 0);
    carry_on(me, 3, me->rank);
}

static void abort__from_another_thread_stops_every_rank(void **state) {
    run_both_ways((job){3, .work = abort_midway});
}

static void *wait_for_work(void *work) {
    expect(rw_comm_wait(work) == RW_COMM_OK);
    return NULL;
}

/* Rank 1 sends nothing until rank 0's polls have returned. The second poll runs while another
 * thread drives the endpoint. */
static void poll_in_vain(job_rank *me) {
    uint8_t bytes[2] = {0};
    if (me->rank) {
        expect_ok(me, rw_comm_barrier(me->comm, NULL));
        for (int tag = 0; tag < 2; tag++)
            expect_ok(me, rw_comm_send(me->comm, "x", 1, RW_UINT8, 0, tag, NULL));
        return;
    }
    rw_comm_work *work[2];
    for (int tag = 0; tag < 2; tag++)
        expect_ok(me, rw_comm_receive(me->comm, &bytes[tag], 1, RW_UINT8, 1, tag, &work[tag]));
    expect(!rw_comm_poll(work[0], 0.01) && !rw_comm_poll(work[0], -1));
    pthread_t waiter;
    expect(pthread_create(&waiter, NULL, wait_for_work, work[1]) == 0);
    pause_ms(20);
    expect(!rw_comm_poll(work[0], 0.01));
    expect_ok(me, rw_comm_barrier(me->comm, NULL));
    expect(rw_comm_poll(work[0], 1e30) && bytes[0] == 'x');
    expect_ok(me, rw_comm_wait(work[0]));
    pthread_join(waiter, NULL);
}

static void poll__returns_when_its_time_is_up_and_leaves_the_work_running(void **state) {
    run_job((job){2, .work = poll_in_vain});
}

RUN_TESTS(TEST(poll__returns_when_its_time_is_up_and_leaves_the_work_running),
          TEST(mismatch__names_the_odd_rank_on_every_rank),
          TEST(receive__of_another_size_fails_on_both_ranks),
          TEST(receive__of_another_type_fails_on_both_ranks),
          TEST(death__is_named_on_every_rank_and_the_survivors_carry_on),
          TEST(shrink__also_drops_a_rank_that_dies_during_it),
          TEST(subgroup__notices_a_rank_that_died_before_its_first_use),
          TEST(leaving__fails_only_what_needs_the_rank), TEST(computing__is_not_taken_for_death),
          TEST(timeout__names_the_rank_that_is_awaited),
          TEST(abort__from_another_thread_stops_every_rank))
