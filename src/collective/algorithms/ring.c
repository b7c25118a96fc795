/* Rings, one for each rail. A ring passes through all ranks of a host over NVLink and crosses to
 * the next host on one rail. Several channels share each ring, so its links stay busy while a chunk
 * is being handed on. */
#include <assert.h>

#include "collective/collective.h"

enum { MOST_SLICES = 4, LEAST_SLICE_BYTES = 16384, PIPELINE_SLACK = 16 };

/* For a value under twice the size. It spares the many divisions that each step would take. */
static inline uint32_t wrap(uint32_t value, uint32_t size) {
    assert(value < 2 * size);
    return value - (value >= size ? size : 0);
}

/* The rail between `host` and the one before it. A ring cannot enter and leave a host at one GPU,
 * so unless NICs are shared it alternates between two rails, with a third to close an odd ring. */
static uint32_t rail_into(const rw_group *group, uint32_t ring, uint32_t host) {
    uint32_t shift = host % 2 == 0 && host + 1 == group->hosts ? 2 : host % 2;
    uint32_t rail = ring + shift;
    assert(group->rails > 0);
    return group->nics_shared ? ring : rail < group->rails ? rail : rail % group->rails;
}

/* The order in which a ring visits a host's ranks: from `entry` upward, wrapping, with `exit` held
 * back until last. Both count from the host's first position. */
typedef struct {
    uint32_t start, size, entry, exit;
} host_segment;

static inline host_segment segment_in_host(const rw_group *group, uint32_t ring, uint32_t host) {
    host_segment p = {group->host_start[host], rw_group_host_size(group, host), 0, 0};
    if (p.size == 1)
        return p;
    uint32_t in = rw_group_nic(group, host, rail_into(group, ring, host));
    uint32_t out = rw_group_nic(group, host, rail_into(group, ring, wrap(host + 1, group->hosts)));
    p.entry = group->nic_start[in] - p.start;
    p.exit = group->nic_start[out + 1] - 1 - p.start;
    if (p.exit == p.entry || group->hosts == 1)
        p.exit = wrap(p.entry + p.size - 1, p.size);
    return p;
}

/* Finds ranks along a ring. Successive ones are mostly in one host, so it keeps that host's order.
 */
typedef struct {
    const rw_group *group;
    uint32_t ring;
    host_segment segment;
} ring_walk;

static inline ring_walk walk_from(const rw_group *group, uint32_t ring, uint32_t rank) {
    return (ring_walk){group, ring, segment_in_host(group, ring, group->host_of[rank])};
}

/* The index along the ring of the rank that the walk has just begun from; rank_at is the inverse.
 */
static inline uint32_t ring_index_of(const ring_walk *walk, uint32_t rank) {
    host_segment p = walk->segment;
    if (p.size == 1)
        return p.start;
    uint32_t offset = wrap(walk->group->position[rank] - p.start + p.size - p.entry, p.size);
    uint32_t exit = wrap(p.exit + p.size - p.entry, p.size);
    return p.start + (offset == exit ? p.size - 1 : offset - (offset > exit));
}

/* `ring_index` is under twice the ranks. */
static inline uint32_t rank_at(ring_walk *walk, uint32_t ring_index) {
    const rw_group *group = walk->group;
    ring_index = wrap(ring_index, group->ranks);
    if (group->hosts == group->ranks)
        return ring_index;
    if (ring_index - walk->segment.start >= walk->segment.size)
        *walk = walk_from(group, walk->ring, group->rank_at[ring_index]);
    host_segment p = walk->segment;
    uint32_t offset = ring_index - p.start, exit = wrap(p.exit + p.size - p.entry, p.size);
    offset = offset == p.size - 1 ? exit : offset + (offset >= exit);
    return group->rank_at[p.start + wrap(p.entry + offset, p.size)];
}

static uint32_t steps_per_round(const rw_schedule *s) {
    if (rw_is_rooted(s->collective))
        return 2;
    return (s->collective == RW_ALLREDUCE ? 2 : 1) * (s->group->ranks - 1);
}

static uint32_t ring_count(const rw_schedule *s) {
    if (s->layout.rails)
        return s->layout.rails;
    return s->collective == RW_BARRIER ? 1 : s->group->rails;
}

static void plan(rw_schedule *s) {
    uint32_t ranks = s->group->ranks, rings = ring_count(s);
    if (rw_is_exchange(s->collective)) {
        s->steps = ranks - 1;
        return;
    }
    s->on_rails = true;
    s->steady = !rw_is_rooted(s->collective);
    s->period = rw_is_rooted(s->collective) ? 2 : rw_group_host_size(s->group, 0);
    uint64_t rounds = 1;
    if (s->layout.rounds) {
        s->channels = rings * s->layout.per_rail;
        rounds = s->layout.rounds;
    } else if (rw_is_rooted(s->collective)) {
        /* A chain takes a chunk's time for each rank to fill, so a long one needs small chunks. */
        uint64_t share = rw_divide_up(s->size, rings), chunk = share / PIPELINE_SLACK / ranks;
        s->channels = rings;
        rounds = rw_divide_up(share, RW_MIN(RW_MAX(chunk, LEAST_SLICE_BYTES), s->chunk));
        rw_set_pipeline_window(s, share / rounds);
    } else {
        uint64_t share = rw_divide_up(rw_divide_up(s->size, ranks), rings);
        uint32_t slices = (uint32_t)RW_MIN(RW_MAX(share / LEAST_SLICE_BYTES, 1), MOST_SLICES);
        s->channels = rings * slices;
        rounds = rw_divide_up(share, slices * s->chunk);
    }
    s->rounds = (uint32_t)RW_MIN(RW_MAX(rounds, 1), RW_MAX_STEPS / steps_per_round(s));
    s->steps = s->rounds * steps_per_round(s);
}

/* Even steps receive a chunk and odd steps pass it on. A reduce runs the chain backward. */
static void chain_step(const rw_schedule *s, uint32_t rank, uint32_t channel, uint32_t index,
                       rw_step *step) {
    const rw_group *group = s->group;
    ring_walk walk = walk_from(group, channel, rank);
    uint32_t n = group->ranks, ring_index = ring_index_of(&walk, rank);
    bool reduces = s->collective == RW_REDUCE;
    uint32_t before = rank_at(&walk, ring_index + (reduces ? 1 : n - 1));
    uint32_t after = rank_at(&walk, ring_index + (reduces ? n - 1 : 1));
    rw_span chunk = rw_span_part(rw_span_part((rw_span){0, s->size}, s->channels, channel),
                                 s->rounds, index / 2);
    if (index % 2 == 0 && (reduces ? before : rank) != 0)
        rw_step_receive(step, before, chunk, reduces);
    if (index % 2 == 1 && (reduces ? rank : after) != 0)
        rw_step_send(step, after, channel, index - 1, chunk);
}

static void step(const rw_schedule *s, uint32_t rank, uint32_t channel, uint32_t index,
                 rw_step *out) {
    const rw_group *group = s->group;
    uint32_t n = group->ranks;
    if (rw_is_exchange(s->collective)) {
        rw_step_exchange(s, rank, (rank + index + 1) % n, (rank + n - index - 1) % n, channel,
                         index, out);
        return;
    }
    if (rw_is_rooted(s->collective)) {
        chain_step(s, rank, channel, index, out);
        return;
    }
    ring_walk walk = walk_from(group, channel % ring_count(s), rank), other_way = walk;
    uint32_t ring_index = ring_index_of(&walk, rank);
    uint32_t next = rank_at(&other_way, ring_index + 1), last = rank_at(&walk, ring_index + n - 1);
    uint32_t round = index / steps_per_round(s), in_round = index % steps_per_round(s);
    /* Gathering starts with a rank's own block, and reducing ends with it. */
    uint32_t back = wrap(in_round + (s->collective != RW_ALLGATHER), n);
    uint32_t sent = rank_at(&walk, ring_index + n - back);
    uint32_t received = rank_at(&walk, ring_index + n - back - 1);
    rw_step_send(out, next, channel, index, rw_chunk_of_block(s, sent, channel, round));
    rw_step_receive(out, last, rw_chunk_of_block(s, received, channel, round),
                    s->collective != RW_ALLGATHER && in_round < n - 1);
}

/* Within a round, a ring's steps differ only in which block they pass on. */
uint32_t rw_steps_are_alike_until(const rw_schedule *schedule, uint32_t index) {
    if (schedule->algorithm->step != step || !schedule->steady ||
        schedule->size % schedule->group->ranks)
        return index + 1;
    return (index / steps_per_round(schedule) + 1) * steps_per_round(schedule);
}

/* What a channel moves of a block in all its rounds. */
static uint64_t channel_share(const rw_schedule *s, uint64_t block, uint32_t channel) {
    uint64_t parts = (uint64_t)s->channels * s->rounds, first = (uint64_t)channel * s->rounds;
    return rw_part_start(block, parts, first + s->rounds) - rw_part_start(block, parts, first);
}

/* Reducing passes on every block but the rank's own, and gathering all but the next rank's. */
static bool volume(const rw_schedule *s, uint32_t rank, uint32_t channel, rw_volume *out) {
    if (rw_is_exchange(s->collective) || rw_is_rooted(s->collective))
        return false;
    ring_walk walk = walk_from(s->group, channel % ring_count(s), rank);
    uint32_t n = s->group->ranks, next = rank_at(&walk, ring_index_of(&walk, rank) + 1);
    uint64_t block = s->size / n, longer = s->size % n, bytes = 0;
    uint64_t all = longer * channel_share(s, block + 1, channel) +
                   (n - longer) * channel_share(s, block, channel);
    if (s->collective != RW_ALLGATHER)
        bytes += all - channel_share(s, block + (rank < longer), channel);
    if (s->collective != RW_REDUCESCATTER)
        bytes += all - channel_share(s, block + (next < longer), channel);
    *out = (rw_volume){
        next, s->collective == RW_BARRIER ? s->steps : (uint32_t)RW_MIN(s->steps, bytes), bytes};
    return true;
}

static double cost(const rw_schedule *s, const rw_costs *costs) {
    const rw_group *group = s->group;
    double n = group->ranks, size = (double)s->size;
    if (rw_is_exchange(s->collective))
        return rw_serial_exchange_cost(s, costs);
    double crossing = group->hosts > 1 ? group->hosts / n : 0; /* The share of hops. */
    double network_byte = crossing > 0 ? costs->nic_byte / group->rails : 0;
    double byte = RW_MAX(network_byte, (1 - crossing) * costs->local_byte);
    double hop = crossing * costs->network_step + (1 - crossing) * costs->local_step;
    double hop_byte = crossing * costs->nic_byte + (1 - crossing) * costs->local_byte;
    if (rw_is_rooted(s->collective))
        return (n - 1) * hop + (n - 2) * size / s->channels / s->rounds * hop_byte + size * byte;
    double chunk = size / n / s->channels / s->rounds;
    double waiting = s->steps * (hop + chunk * hop_byte);
    double sending = steps_per_round(s) * size / n * byte + hop;
    return RW_MAX(waiting, sending);
}

const rw_algorithm_ops rw_ring_algorithm = {
    .module = {.kind = RW_ALGORITHM,
               .name = "ring",
               .help = "Rings over the ranks, one for each rail"},
    .nccl_collectives =
        RW_ALL_COLLECTIVES_BUT(1U << RW_ALLTOALL | 1U << RW_ALLTOALLV | 1U << RW_SENDRECV),
    .collectives = RW_ALL_COLLECTIVES_BUT(1U << RW_SENDRECV),
    .plan = plan,
    .step = step,
    .cost = cost,
    .volume = volume,
};
