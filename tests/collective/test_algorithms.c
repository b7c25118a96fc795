/* Runs each algorithm's steps on real buffers, and checks what every rank ends up with. */
#include "collective/verify.h"
#include "support.h"

enum { MOST_RANKS = 70 };

typedef struct {
    uint32_t from;
    uint64_t bytes;
    uint8_t data[];
} message;

typedef struct {
    rw_schedule schedule;
    uint8_t *buffers[MOST_RANKS];
    uint32_t *step_of; /* By rank and channel, doubled, plus one once the step's send is done. */
    rw_map messages;
    uint64_t moved;
} execution;

static uint8_t input(uint32_t rank, uint64_t at) {
    return (uint8_t)rw_mix_pair(rank, at);
}

static uint64_t address(uint32_t rank, uint32_t channel, uint32_t step) {
    return (uint64_t)rank << 48 | (uint64_t)channel << 32 | step;
}

static uint64_t wrapped(const execution *e, uint64_t at) {
    return at < e->schedule.size ? at : at - e->schedule.size;
}

static void post(execution *e, uint32_t rank, const rw_step *step) {
    message *l = malloc(sizeof *l + step->sent.bytes);
    *l = (message){rank, step->sent.bytes};
    for (uint64_t i = 0; i < l->bytes; i++)
        l->data[i] = e->buffers[rank][wrapped(e, step->sent.offset + i)];
    rw_map_entry *entry =
        rw_map_add(&e->messages, address(step->to, step->to_channel, step->to_step));
    assert_null(entry->pointer);
    assert_int_not_equal(step->to, rank);
    entry->pointer = l;
    e->moved += l->bytes;
}

/* An all-to-all and a sendrecv do not work in place, so they are checked as they arrive. */
static void take(execution *e, uint32_t rank, const rw_step *step, const message *l) {
    rw_collective collective = e->schedule.collective;
    assert_int_equal(l->from, step->from);
    assert_int_equal(l->bytes, step->received.bytes);
    if (collective == RW_SENDRECV)
        assert_int_equal((l->from + 1) % e->schedule.group->ranks, rank);
    if (collective == RW_ALLTOALL)
        assert_int_equal(step->received.offset, rw_blocks(&e->schedule, rank, 1).offset);
    for (uint64_t i = 0; i < l->bytes; i++) {
        uint64_t at = wrapped(e, step->received.offset + i);
        if (!rw_is_exchange(collective) && collective != RW_SENDRECV)
            e->buffers[rank][at] =
                (uint8_t)(l->data[i] + (step->reduces ? e->buffers[rank][at] : 0));
        else if (l->data[i] != input(l->from, at))
            fail_msg("rank %u got the wrong bytes from %u", rank, l->from);
    }
}

/* False if the channel cannot move. */
static bool advance(execution *e, uint32_t rank, uint32_t channel) {
    uint32_t *place = &e->step_of[rank * e->schedule.channels + channel];
    if (*place / 2 == e->schedule.steps)
        return false;
    rw_step step = rw_schedule_step(&e->schedule, rank, channel, *place / 2);
    if (*place % 2 == 0 && step.to != RW_NONE)
        post(e, rank, &step);
    if (*place % 2 == 1 && step.from != RW_NONE) {
        rw_map_entry *entry = rw_map_find(&e->messages, address(rank, channel, *place / 2));
        if (!entry)
            return false;
        take(e, rank, &step, entry->pointer);
        free(entry->pointer);
        rw_map_remove(&e->messages, entry);
    }
    ++*place;
    return true;
}

/* `absent` takes no step. Returns the number of ranks that finished. */
static uint32_t execute(execution *e, uint32_t absent) {
    uint32_t ranks = e->schedule.group->ranks, channels = e->schedule.channels, finished = 0;
    for (bool moved = true; moved;) {
        moved = false;
        for (uint32_t i = 0; i < ranks * channels; i++)
            while (i / channels != absent && advance(e, i / channels, i % channels))
                moved = true;
    }
    for (uint32_t rank = 0; rank < ranks; rank++) {
        bool done = rank != absent;
        for (uint32_t channel = 0; channel < channels; channel++)
            done &= e->step_of[rank * channels + channel] / 2 == e->schedule.steps;
        finished += done;
    }
    return finished;
}

static void check_buffers(const execution *e) {
    const rw_schedule *s = &e->schedule;
    for (uint32_t owner = 0; owner < s->group->ranks; owner++) {
        rw_span block = rw_blocks(s, owner, 1);
        for (uint64_t at = block.offset; at < block.offset + block.bytes; at++) {
            uint8_t sum = 0;
            for (uint32_t rank = 0; rank < s->group->ranks; rank++)
                sum = (uint8_t)(sum + input(rank, at));
            for (uint32_t rank = 0; rank < s->group->ranks; rank++) {
                uint8_t got = e->buffers[rank][at];
                bool has_sum = s->collective == RW_ALLREDUCE ||
                               (s->collective == RW_REDUCE && rank == 0) ||
                               (s->collective == RW_REDUCESCATTER && rank == owner);
                if ((has_sum && got != sum) ||
                    (s->collective == RW_BROADCAST && got != input(0, at)) ||
                    (s->collective == RW_ALLGATHER && got != input(owner, at)))
                    fail_msg("%s by %s on %u ranks is wrong", rw_collective_names[s->collective],
                             s->algorithm->module.name, s->group->ranks);
            }
        }
    }
}

static void try_schedule(rw_schedule schedule, uint32_t absent) {
    uint32_t ranks = schedule.group->ranks;
    execution e = {schedule, .step_of = RW_NEW(uint32_t, (size_t)ranks * schedule.channels)};
    for (uint32_t rank = 0; rank < ranks; rank++) {
        e.buffers[rank] = RW_NEW(uint8_t, schedule.size);
        for (uint64_t at = 0; at < schedule.size; at++)
            e.buffers[rank][at] = input(rank, at);
    }
    assert_int_equal(execute(&e, absent), absent == RW_NONE ? ranks : 0);
    if (absent == RW_NONE) {
        assert_int_equal(e.messages.count, 0);
        assert_int_equal(e.moved, schedule.size * rw_buffers_moved(schedule.collective, ranks));
        check_buffers(&e);
    }
    for (const rw_map_entry *entry = NULL; rw_map_next(&e.messages, &entry);)
        free(entry->pointer);
    for (uint32_t rank = 0; rank < ranks; rank++)
        free(e.buffers[rank]);
    free(e.messages.entries);
    free(e.step_of);
}

/* Ranks take a random subset of the GPUs, in a random order or in line. */
static void place_ranks(rw_group *group, uint32_t ranks, rw_rng *rng) {
    uint32_t gpus[2 * MOST_RANKS], per_host = 1U << rw_rng_below(rng, 4),
                                   per_nic = 1 + rw_rng_below(rng, 2);
    rw_rank_location locations[MOST_RANKS];
    for (uint32_t i = 0; i < 2 * ranks; i++)
        gpus[i] = i;
    rw_rng_shuffle(rng, gpus, rw_rng_below(rng, 3) * ranks);
    for (uint32_t i = 0; i < ranks; i++)
        locations[i] = (rw_rank_location){gpus[i] / per_host, gpus[i] / per_nic};
    assert_true(rw_group_init(group, locations, ranks));
}

static bool in_line(const rw_group *group) {
    for (uint32_t rank = 0; rank < group->ranks; rank++)
        if (group->host_of[rank] != rank / (group->ranks / group->hosts))
            return false;
    return true;
}

static void expect_alike_steps(const rw_schedule *s, uint32_t rank) {
    for (uint32_t channel = 0; channel < s->channels; channel++)
        for (uint32_t index = 0; index + 1 < s->steps; index++) {
            uint32_t until = rw_steps_are_alike_until(s, index);
            assert_true(until > index && until <= s->steps);
            if (until == index + 1)
                continue;
            rw_step a = rw_schedule_step(s, rank, channel, index),
                    b = rw_schedule_step(s, rank, channel, index + 1);
            assert_int_equal(rw_steps_are_alike_until(s, index + 1), until);
            assert_true(a.to == b.to && a.from == b.from && a.to_channel == b.to_channel);
            assert_true(a.sent.bytes == b.sent.bytes && a.received.bytes == b.received.bytes);
            assert_int_equal(a.to_step + 1, b.to_step);
        }
}

static void every_algorithm__computes_its_collective_for_any_rank_count(void **state) {
    for (uint32_t round = 0; round < 80; round++) {
        uint32_t ranks = round < 78 ? round % 26 + 1 : MOST_RANKS;
        rw_rng rng = {round};
        rw_group group;
        place_ranks(&group, ranks, &rng);
        uint64_t size =
            ranks < 5 && round < 26 ? 140000 * ranks : rw_rng_below(&rng, round % 4 ? 3000 : 20);
        for (unsigned i = 0; i < RW_COLLECTIVES * rw_builtin_algorithms.count; i++) {
            rw_schedule schedule = {&group, i / rw_builtin_algorithms.count,
                                    size,   size > 3000 ? 9000 : 40,
                                    1,      .seed = round};
            const rw_algorithm_ops *algorithm =
                rw_builtin_algorithms.algorithms[i % rw_builtin_algorithms.count];
            schedule.bigraph_side = round % 2 + 1;
            if (!rw_algorithm_runs(algorithm, schedule.collective) ||
                (algorithm->objection && algorithm->objection(&schedule)) ||
                (algorithm == &rw_hdrm && !in_line(&group)))
                continue;
            rw_schedule_plan(&schedule, algorithm);
            static rw_diag diag;
            if (rw_verify_schedule(&schedule, RW_NOWHERE, &diag) != RW_OK)
                fail_msg("%s", diag.error);
            try_schedule(schedule, RW_NONE);
            expect_alike_steps(&schedule, rw_rng_below(&(rw_rng){i}, ranks));
            if (schedule.collective == RW_BARRIER) /* Nobody may leave before the last has come. */
                try_schedule(schedule, rw_rng_below(&rng, ranks));
        }
        rw_group_free(&group);
    }
}

/* Each of a host's 8 NICs carries one ring out and one ring in, on the same rail as its peer. */
static void rings__use_each_rail_once(void **state) {
    for (uint32_t hosts = 2; hosts <= 5; hosts++) {
        rw_rank_location locations[40];
        rw_group group;
        for (uint32_t i = 0; i < 8 * hosts; i++)
            locations[i] = (rw_rank_location){i / 8, i};
        assert_true(rw_group_init(&group, locations, 8 * hosts));
        rw_schedule schedule = {&group, RW_ALLREDUCE, 8192, RW_MIB, .seed = 0};
        rw_schedule_plan(&schedule, &rw_ring_algorithm);
        assert_int_equal(schedule.channels, 8);
        for (uint32_t rank = 0; rank < 8 * hosts; rank++) {
            uint32_t crossings = 0;
            for (uint32_t channel = 0; channel < 8; channel++) {
                uint32_t to = rw_schedule_step(&schedule, rank, channel, 0).to;
                crossings += to / 8 != rank / 8;
                assert_true(to / 8 == rank / 8 || to == (rank + 8) % (8 * hosts));
            }
            assert_int_equal(crossings, 1);
        }
        rw_group_free(&group);
    }
}

/* Every exchange crosses sides, and no two of a step take one cable: that of their switches, and of
 * the upper NIC's port modulo the channels. */
static void expect_own_cables(const rw_schedule *s, uint32_t index) {
    uint32_t ranks = s->group->ranks, side = s->bigraph_side, per_switch = ranks / 2 / side,
             channels = RW_MAX(per_switch / side, 1);
    rw_map taken = {0};
    for (uint32_t upper = 0; upper < ranks / 2; upper++) {
        rw_step step = rw_schedule_step(s, upper, 0, index);
        if (step.to == RW_NONE || step.is_signal ||
            s->group->host_of[step.to] == s->group->host_of[upper])
            continue;
        assert_true(step.to >= ranks / 2);
        assert_int_equal(rw_map_add(&taken, address(upper / per_switch, step.to / per_switch,
                                                    upper % per_switch % channels))
                             ->number++,
                         0);
    }
    free(taken.entries);
}

static void hdrm__shares_no_cable_in_any_step(void **state) {
    for (uint32_t shape = 0; shape < 7 * 4 * 6; shape++) {
        uint32_t hosts = 2U << shape % 7, gpus = 1U << shape / 7 % 4, side = 1U << shape / 28;
        rw_rank_location locations[1024];
        rw_group group;
        for (uint32_t i = 0; i < hosts * gpus; i++)
            locations[i] = (rw_rank_location){i / gpus, i};
        assert_true(rw_group_init(&group, locations, hosts * gpus));
        rw_schedule schedule = {&group, RW_ALLREDUCE, 1031, .bigraph_side = side};
        assert_int_equal(rw_hdrm.objection(&schedule) == NULL, 2 * side <= hosts);
        if (2 * side <= hosts) {
            rw_schedule_plan(&schedule, &rw_hdrm);
            for (uint32_t index = 0; index < schedule.steps; index++)
                expect_own_cables(&schedule, index);
            if (group.ranks <= MOST_RANKS)
                try_schedule(schedule, RW_NONE);
        }
        rw_group_free(&group);
    }
}

/* The library cuts rings and trees its own way, and alone lays out NVLS and grouped sends. */
static void library_schedules__compute_their_collectives(void **state) {
    static const char *const algorithms[] = {"Ring", "Tree,Ring", "NVLS,NVLSTree,PAT,Ring"};
    static const char *const protocols[] = {"LL", "LL128", "Simple", "Simple"};
    for (uint32_t round = 0; round < 240; round++) {
        rw_rng rng = {round};
        uint32_t hosts = 1 + rw_rng_below(&rng, 5), gpus = 1U << rw_rng_below(&rng, 4);
        uint32_t nics = (uint32_t)rw_divide_up(gpus, 1U << rw_rng_below(&rng, 3)),
                 ranks = hosts * gpus;
        ranks -= rw_rng_below(&rng, 4) ? 0 : rw_rng_below(&rng, gpus);
        rw_collective collective = round % 2 ? RW_ALLREDUCE : rw_rng_below(&rng, RW_COLLECTIVES);
        uint32_t size = 1 + rw_rng_below(&rng, ranks < 9 ? 300000 : 20000);
        const char *named = round % 8 == 1 && gpus > 2 && nics > 1 && ranks == hosts * gpus
                                ? (hosts > 1 ? "nvls_tree" : "nvls")
                                : "auto";
        const char *algorithm = algorithms[rw_rng_below(&rng, RW_LENGTH(algorithms))];
        const trial *t = load(
            "fabric: {hosts: %u, gpus_per_host: %u, nics_per_host: %u, gpu: H100}\n"
            "nccl: {NCCL_ALGO: '%s', NCCL_PROTO: %s, NCCL_BUFFSIZE: 8192}\n"
            "jobs: [{collective: %s, size: %u, gpus: 0-%u, placement: %s, algorithm: %s}]",
            hosts + 1, gpus, nics, algorithm, *named == 'n' ? "Simple" : protocols[round / 2 % 4],
            rw_collective_names[collective], size, ranks - 1, round % 3 ? "packed" : "random",
            named);
        try_schedule(t->scenario->model.workload.calls.items[0].schedule, RW_NONE);
    }
}

RUN_TESTS(TEST(library_schedules__compute_their_collectives),
          TEST(hdrm__shares_no_cable_in_any_step),
          TEST(every_algorithm__computes_its_collective_for_any_rank_count),
          TEST(rings__use_each_rail_once))
