/* The public operations on healthy ranks. */
#include <math.h>
#include <pthread.h>
#include <sys/mman.h>

#include "job.h"

static uint32_t value(int rank, uint64_t index) {
    return (uint32_t)rw_mix_pair((uint64_t)rank, index);
}

static uint32_t sum_over(int ranks, uint64_t index) {
    uint32_t sum = 0;
    for (int rank = 0; rank < ranks; rank++)
        sum += value(rank, index);
    return sum;
}

typedef struct {
    rw_collective collective;
    size_t count;
    int root;
    bool in_place;
} trial_call;

static rw_comm_code make_call(const job_rank *me, const trial_call *c, uint32_t *in,
                              uint32_t *out) {
    switch (c->collective) {
    case RW_ALLREDUCE:
        return rw_comm_allreduce(me->comm, in, out, c->count, RW_UINT32, RW_OP_SUM, NULL);
    case RW_ALLGATHER:
        return rw_comm_allgather(me->comm, in, out, c->count, RW_UINT32, NULL);
    case RW_REDUCESCATTER:
        return rw_comm_reducescatter(me->comm, in, out, c->count, RW_UINT32, RW_OP_SUM, NULL);
    case RW_ALLTOALL:
        return rw_comm_alltoall(me->comm, in, out, c->count, RW_UINT32, NULL);
    case RW_BROADCAST:
        return rw_comm_broadcast(me->comm, out, c->count, RW_UINT32, c->root, NULL);
    default:
        return rw_comm_reduce(me->comm, in, me->rank == c->root ? out : NULL, c->count, RW_UINT32,
                              RW_OP_SUM, c->root, NULL);
    }
}

static uint32_t right_output(const job_rank *me, const trial_call *c, size_t i) {
    size_t own = (size_t)me->rank * c->count;
    if (c->collective == RW_ALLGATHER || c->collective == RW_ALLTOALL)
        return value((int)(i / c->count), i % c->count + (c->collective == RW_ALLTOALL ? own : 0));
    if (c->collective == RW_BROADCAST)
        return value(c->root, i);
    return sum_over(me->ranks, i + (c->collective == RW_REDUCESCATTER ? own : 0));
}

/* Buffers have their exact sizes, so that a sanitizer sees any stray access. */
static void try_call(job_rank *me, const trial_call *c) {
    size_t all = c->count * (size_t)me->ranks, own = c->count * (size_t)me->rank;
    bool exchanges = c->collective == RW_ALLTOALL;
    size_t inputs = exchanges || c->collective == RW_REDUCESCATTER ? all : c->count;
    size_t outputs = exchanges || c->collective == RW_ALLGATHER ? all : c->count;
    uint32_t *first = RW_NEW(uint32_t, c->in_place ? RW_MAX(inputs, outputs) : inputs);
    uint32_t *second = RW_NEW(uint32_t, outputs);
    uint32_t *in = first + (c->in_place && inputs < outputs ? own : 0);
    uint32_t *out = c->in_place ? first + (outputs < inputs ? own : 0) : second;
    for (size_t i = 0; i < inputs; i++)
        in[i] = value(me->rank, i);
    expect_ok(me, make_call(me, c, in, out));
    for (size_t i = 0; i < outputs && (c->collective != RW_REDUCE || me->rank == c->root); i++)
        expect(out[i] == right_output(me, c, i));
    for (size_t i = 0; i < inputs && !c->in_place; i++)
        expect(in[i] == value(me->rank, i));
    free(first);
    free(second);
}

static void random_calls(job_rank *me) {
    const rw_collective kinds[] = {RW_ALLREDUCE, RW_ALLGATHER, RW_REDUCESCATTER,
                                   RW_ALLTOALL,  RW_BROADCAST, RW_REDUCE};
    const uint32_t limits[] = {1, 14, 40, 3000, 40000, 1200000 / (uint32_t)me->ranks};
    rw_rng rng = {(uint64_t)me->ranks};
    for (size_t i = 0; i < RW_LENGTH(kinds) * RW_LENGTH(limits); i++) {
        trial_call c = {kinds[i % RW_LENGTH(kinds)],
                        rw_rng_below(&rng, limits[i / RW_LENGTH(kinds)]),
                        (int)rw_rng_below(&rng, (uint32_t)me->ranks), rw_rng_below(&rng, 2)};
        c.in_place = c.collective == RW_BROADCAST || (c.in_place && c.collective != RW_ALLTOALL);
        try_call(me, &c);
    }
}

static void collectives__are_right_for_any_count_root_and_placement(void **state) {
    const int counts[] = {1, 2, 3, 4, 7};
    for (size_t i = 0; i < RW_LENGTH(counts); i++)
        run_both_ways((job){counts[i], .work = random_calls});
}

static void uneven_exchange(job_rank *me) {
    enum { RANKS = 3, STRIDE = 70000 };
    const size_t table[RANKS][RANKS] = {{5, 0, 69999}, {0, 0, 1}, {40000, 7, 0}};
    size_t sent[RANKS], received[RANKS], forward[RANKS], backward[RANKS];
    uint32_t *in = RW_NEW(uint32_t, (size_t)RANKS * STRIDE),
             *out = RW_NEW(uint32_t, (size_t)RANKS * STRIDE);
    for (size_t i = 0; i < RANKS; i++) {
        sent[i] = table[me->rank][i];
        received[i] = table[i][me->rank];
        backward[RANKS - 1 - i] = forward[i] = i * STRIDE;
    }
    for (size_t i = 0; i < (size_t)RANKS * STRIDE; i++)
        in[i] = value(me->rank, i);
    expect_ok(me, rw_comm_alltoallv(me->comm, in, sent, forward, out, received, backward, RW_UINT32,
                                    NULL));
    for (int from = 0; from < RANKS; from++)
        for (size_t i = 0; i < STRIDE; i++)
            expect(out[backward[from] + i] ==
                   (i < received[from] ? value(from, forward[me->rank] + i) : 0));
    free(in);
    free(out);
}

static void alltoallv__fills_only_its_blocks(void **state) {
    run_both_ways((job){3, .work = uneven_exchange});
}

static void empty_gather(job_rank *me) {
    int all[4] = {0};
    expect_ok(me, rw_comm_allgather(me->comm, NULL, NULL, 0, RW_FLOAT32, NULL));
    expect_ok(me, rw_comm_allgather(me->comm, &me->rank, all, 1, RW_INT32, NULL));
    expect(all[0] == 0 && all[1] == 1 && all[2] == 2 && all[3] == 3);
}

/* github.com/pytorch/pytorch/issues/85234 */
static void allgather__of_nothing_succeeds(void **state) {
    run_job((job){4, .work = empty_gather});
}

/* Each element has another of the 24 placements, both alone and in a long buffer. */
static void extremes_with_nan(job_rank *me) {
    enum { PLACEMENTS = 24, COUNT = 100 * PLACEMENTS };
    float in[COUNT], out[COUNT];
    for (int i = 0; i < COUNT; i++) {
        float left[] = {1, NAN, 3, 4};
        for (int rank = 0, code = i % PLACEMENTS; rank <= me->rank; code /= 4 - rank++) {
            in[i] = left[code % (4 - rank)];
            left[code % (4 - rank)] = left[3 - rank];
        }
    }
    for (rw_comm_op op = RW_OP_MIN; op <= RW_OP_MAX; op++) {
        expect_ok(me, rw_comm_allreduce(me->comm, in, out, COUNT, RW_FLOAT32, op, NULL));
        for (int i = 0; i < PLACEMENTS; i++)
            expect_ok(me, rw_comm_allreduce(me->comm, in + i, out + i, 1, RW_FLOAT32, op, NULL));
        for (int i = 0; i < COUNT; i++)
            expect(isnan(out[i]));
    }
}

/* github.com/ml-explore/mlx/issues/4072 */
static void min_and_max__give_nan_wherever_it_is(void **state) {
    run_job((job){4, .work = extremes_with_nan});
}

static void queued_work(job_rank *me) {
    enum { COUNT = 300000, STEPS = 5 };
    double *data = RW_NEW(double, COUNT);
    rw_comm_work *works[STEPS];
    for (size_t i = 0; i < COUNT; i++)
        data[i] = (double)i;
    for (size_t i = 0; i < STEPS; i++)
        expect_ok(me, rw_comm_allreduce(me->comm, data, data, COUNT, RW_FLOAT64,
                                        i ? RW_OP_SUM : RW_OP_AVERAGE, &works[i]));
    while (!rw_comm_test(works[STEPS - 1])) /* Nobody waits, so the library's thread does it. */
        pause_ms(1);
    for (size_t i = STEPS; i--;)
        expect_ok(me, rw_comm_wait(works[i]));
    for (size_t i = 0; i < COUNT; i++)
        expect(data[i] == 81.0 * (double)i);
    free(data);
}

static void asynchronous_work__runs_in_order_and_in_the_background(void **state) {
    run_both_ways((job){3, .work = queued_work});
}

static void tagged_messages(job_rank *me) {
    int sent[3] = {10, 20, 30}, got[3] = {0}, other = 1 - me->rank;
    for (int i = 0; i < 3; i++)
        expect_ok(me, rw_comm_send(me->comm, &sent[i], 1, RW_INT32, other, i == 2, NULL));
    expect_ok(me, rw_comm_send(me->comm, NULL, 0, RW_INT32, other, -1, NULL));
    expect_ok(me, rw_comm_receive(me->comm, NULL, 0, RW_INT32, other, -1, NULL));
    for (int i = 0; i < 3; i++)
        expect_ok(me, rw_comm_receive(me->comm, &got[i], 1, RW_INT32, other, i == 0, NULL));
    expect(got[0] == 30 && got[1] == 10 && got[2] == 20);
}

static void send__matches_by_tag_and_then_in_order(void **state) {
    run_both_ways((job){2, .work = tagged_messages});
}

/* A peer's credit is 16 MiB. Rank 0 offers three times that. */
static void slow_reader(job_rank *me) {
    enum { MESSAGES = 48, BYTES = 1 << 20 };
    uint8_t *data = RW_NEW(uint8_t, (size_t)MESSAGES * BYTES);
    rw_comm_work *works[MESSAGES];
    for (size_t i = 0; i < MESSAGES && me->rank == 0; i++)
        expect_ok(me, rw_comm_send(me->comm, memset(data + i * BYTES, (int)i, BYTES), BYTES,
                                   RW_UINT8, 1, 0, &works[i]));
    expect_ok(me, rw_comm_barrier(me->comm, NULL));
    while (me->rank == 1 && count_of(me, "early_bytes") < 15 * (json_int_t)BYTES)
        pause_ms(5);
    pause_ms(100);
    expect(count_of(me, "early_bytes") <= 16 * (json_int_t)BYTES);
    for (size_t i = 0; i < MESSAGES; i++) {
        expect_ok(me, me->rank == 0 ? rw_comm_wait(works[i])
                                    : rw_comm_receive(me->comm, data, BYTES, RW_UINT8, 0, 0, NULL));
        expect(me->rank == 0 || (data[0] == i && data[BYTES - 1] == i));
    }
    free(data);
}

static void credit__bounds_what_a_slow_reader_must_keep(void **state) {
    run_both_ways((job){2, .work = slow_reader});
}

static void *sum_repeatedly(void *rank) {
    for (size_t i = 0; i < 20; i++)
        expect_sums(rank, 5000 * i);
    return NULL;
}

static void split_and_use_threads(job_rank *me) {
    job_rank part = *me;
    expect_ok(me,
              rw_comm_split(me->comm, me->rank == 4 ? -1 : me->rank % 2, -me->rank, &part.comm));
    expect(me->rank == 4 ? !part.comm : rw_comm_size(part.comm) == 2);
    expect(me->rank == 4 || rw_comm_rank(part.comm) == (me->rank < 2));
    pthread_t thread = 0;
    expect(!part.comm || pthread_create(&thread, NULL, sum_repeatedly, &part) == 0);
    sum_repeatedly(me);
    expect(!part.comm || pthread_join(thread, NULL) == 0);
    rw_comm_destroy(me->comm);
    me->comm = part.comm;
    if (me->comm)
        expect_sums(me, 100);
}

static void split__orders_by_key_and_outlives_its_parent(void **state) {
    run_both_ways((job){5, .work = split_and_use_threads});
}

static void bad_arguments(job_rank *me) {
    int data[8] = {0};
    rw_comm *c = me->comm;
    expect_error(me, rw_comm_allreduce(c, NULL, data, 1, RW_INT32, RW_OP_SUM, NULL),
                 RW_COMM_INVALID, "NULL");
    expect_error(me, rw_comm_allreduce(c, data, data + 1, 4, RW_INT32, RW_OP_SUM, NULL),
                 RW_COMM_INVALID, "overlap");
    expect_error(me, rw_comm_allreduce(c, data, data, 1, (rw_comm_type)99, RW_OP_SUM, NULL),
                 RW_COMM_INVALID, "type");
    expect_error(me, rw_comm_allgather(c, data, data, SIZE_MAX / 2, RW_INT32, NULL),
                 RW_COMM_INVALID, "too large");
    expect_error(me, rw_comm_broadcast(c, data, 1, RW_INT32, 2, NULL), RW_COMM_INVALID,
                 "such rank");
    expect_error(me, rw_comm_send(c, data, 1, RW_INT32, -1, 0, NULL), RW_COMM_INVALID, "such rank");
    expect(rw_comm_barrier(NULL, NULL) == RW_COMM_INVALID);
    expect_sums(me, 10);
}

static void bad_arguments__are_refused_and_do_no_harm(void **state) {
    run_job((job){2, .work = bad_arguments});
}

/* Zeros, of which only the pages of the marks have memory of their own. All the rest maps one small
 * file, since gibibytes of fresh pages would take most of a minute. */
static uint8_t *map_zeros(size_t count, const size_t *marks, size_t mark_count) {
    enum { WINDOW = 2 << 20, ACCESS = PROT_READ | PROT_WRITE, OWN = MAP_PRIVATE | MAP_ANONYMOUS };
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int file = memfd_create("zeros", 0);
    uint8_t *data = mmap(NULL, count + WINDOW, PROT_NONE, OWN, -1, 0);
    expect(data != MAP_FAILED && ftruncate(file, WINDOW) == 0);
    for (uint8_t *at = data; at < data + count; at += WINDOW)
        expect(mmap(at, WINDOW, ACCESS, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) == at);
    for (size_t i = 0; i < mark_count; i++)
        expect(mmap(data + marks[i] / page * page, page, ACCESS, OWN | MAP_FIXED, -1, 0) !=
               MAP_FAILED);
    close(file);
    return data;
}

/* One message of that size, and then a reduction that needs no scratch memory. */
static void huge_buffer(job_rank *me) {
    const size_t count = 4 * RW_GIB + 4096, marks[] = {0, 2 * RW_GIB, 4 * RW_GIB, count - 1};
    uint8_t *data = map_zeros(count, marks, RW_LENGTH(marks));
    for (size_t i = 0; i < RW_LENGTH(marks) && me->rank == 0; i++)
        data[marks[i]] = (uint8_t)(i + 1);
    expect_ok(me, me->rank ? rw_comm_receive(me->comm, data, count, RW_UINT8, 0, 0, NULL)
                           : rw_comm_send(me->comm, data, count, RW_UINT8, 1, 0, NULL));
    expect_ok(me, rw_comm_allreduce(me->comm, data, data, count, RW_UINT8, RW_OP_SUM, NULL));
    for (size_t i = 0; i < RW_LENGTH(marks); i++)
        expect(data[marks[i]] == 2 * (i + 1) && !data[marks[i] ^ 8]);
}

static void counts__can_pass_four_gibibytes(void **state) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    print_message("This is too large for a sanitizer.\n");
    skip();
#endif
    run_job((job){2, huge_buffer, .settings = {"RAILWEAVE_SHM=0"}});
}

RUN_TESTS(TEST(collectives__are_right_for_any_count_root_and_placement),
          TEST(alltoallv__fills_only_its_blocks), TEST(allgather__of_nothing_succeeds),
          TEST(min_and_max__give_nan_wherever_it_is),
          TEST(asynchronous_work__runs_in_order_and_in_the_background),
          TEST(send__matches_by_tag_and_then_in_order),
          TEST(credit__bounds_what_a_slow_reader_must_keep),
          TEST(split__orders_by_key_and_outlives_its_parent),
          TEST(bad_arguments__are_refused_and_do_no_harm), TEST(counts__can_pass_four_gibibytes))
