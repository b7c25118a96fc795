/* A ring loses its later steps, and a tree or a chain its later rounds, so their messages keep
 * their size. Smaller messages are the last resort, since they have more latency for each byte.
 * A library's pacing is for one size, so its chunks shrink only with a hastened control, and take
 * the pacing with them. */
#include "engine/hybrid/shrinking.h"

#include <math.h>

#include "collective/volume.h"
#include "engine/hybrid/haste.h"
#include "workload/sharp.h"

/* Bytes. The first is about a window. With haste, chunks shrink to the second before any step is
 * lost, and messages to the third if they must. */
#define LEAST_MESSAGE (256.0 * RW_KIB)
#define HASTENED_CHUNK (64.0 * RW_KIB)
#define LEAST_HASTENED_MESSAGE (16.0 * RW_KIB)

enum { ROUNDS_PER_HOP = 2, LEAST_RING_PERIODS = 2, LEAST_RING_STEPS = 8 };

static bool has_fixed_chunks(const rw_call *call) {
    return rw_is_paced(&call->pacing) && call->pacing.hops[RW_LOCAL_HOP].interval > 0;
}

bool rw_is_ring(const rw_schedule *schedule) {
    rw_volume volume;
    return schedule->steady && schedule->algorithm->volume &&
           schedule->algorithm->volume(schedule, 0, 0, &volume) &&
           volume.messages == schedule->steps && rw_schedule_step(schedule, 0, 0, 0).to_step == 0;
}

static uint32_t least_steps(const rw_schedule *ring) {
    return RW_MIN(RW_MAX(LEAST_RING_PERIODS * ring->period, LEAST_RING_STEPS), ring->steps);
}

/* A tree or a chain must keep enough rounds to outlast its filling. */
static uint32_t least_rounds(const rw_schedule *schedule) {
    const rw_group *group = schedule->group;
    uint32_t depth = rw_is_rooted(schedule->collective)
                         ? group->ranks
                         : group->ranks / group->hosts + rw_log2(group->hosts);
    bool fills = schedule->period > 1 && schedule->steps == schedule->rounds * schedule->period;
    return fills ? RW_MIN(ROUNDS_PER_HOP * depth, schedule->rounds) : 1;
}

static bool note_largest(void *context, uint32_t from, rw_volume volume) {
    double *largest = context;
    (void)from;
    *largest = fmax(*largest, (double)volume.bytes / volume.messages);
    return true;
}

static double largest_message(const rw_schedule *schedule) {
    double largest = 1;
    for (uint32_t channel = 0; channel < schedule->channels; channel++)
        rw_channel_volumes(schedule, 0, channel, note_largest, &largest);
    return largest;
}

double rw_least_message_scale(double bytes, bool is_hastened) {
    return fmin((is_hastened ? LEAST_HASTENED_MESSAGE : LEAST_MESSAGE) / fmax(bytes, 1), 1);
}

/* The factor by which a call's chunks follow the switches' thresholds. */
static double least_chunk_scale(const rw_schedule *schedule, bool is_hastened) {
    return is_hastened
               ? fmin(fmax(HASTENED_CHUNK / largest_message(schedule), 1.0 / RW_MOST_HASTE), 1)
               : 1;
}

/* The least share of its steps or rounds that a call keeps. */
static double least_kept(const rw_schedule *schedule) {
    return rw_is_ring(schedule) ? (double)least_steps(schedule) / schedule->steps
                                : (double)least_rounds(schedule) / schedule->rounds;
}

double rw_least_call_scale(const rw_call *call, bool is_hastened) {
    const rw_schedule *schedule = &call->schedule;
    return least_kept(schedule) *
           (has_fixed_chunks(call) || (!rw_is_ring(schedule) && least_rounds(schedule) > 1)
                ? least_chunk_scale(schedule, is_hastened)
                : rw_least_message_scale(largest_message(schedule), is_hastened));
}

/* Keeps the number of messages. A library's delays shrink with them. */
static void shrink_chunks(rw_call *call, double scale) {
    call->schedule.size = (uint64_t)ceil(scale * (double)call->schedule.size);
    call->schedule.chunk = (uint64_t)ceil(scale * (double)call->schedule.chunk);
    for (rw_hop_costs *hop = call->pacing.hops; hop < call->pacing.hops + RW_HOP_KINDS; hop++) {
        hop->delay *= scale;
        hop->interval *= scale;
    }
}

static bool volume_of_cut_ring(const rw_schedule *ring, uint32_t rank, uint32_t channel,
                               rw_volume *volume) {
    rw_step step = rw_schedule_step(ring, rank, channel, 0);
    *volume =
        (rw_volume){step.to, step.to == RW_NONE ? 0 : ring->steps, step.sent.bytes * ring->steps};
    return true;
}

/* The algorithm's own `volume` is for a whole ring, so a copy of it gets another. */
static double cut_ring(rw_call *call, double scale, rw_arena *arena) {
    rw_schedule *ring = &call->schedule;
    rw_algorithm_ops *cut = rw_arena_take(arena, sizeof *cut);
    if (!cut)
        return -1;
    *cut = *ring->algorithm;
    cut->volume = volume_of_cut_ring;
    double whole = ring->steps, wanted = scale * whole;
    ring->steps = (uint32_t)fmax(round(wanted), least_steps(ring));
    ring->algorithm = cut;
    if (!has_fixed_chunks(call) && wanted < ring->steps)
        ring->size = (uint64_t)ceil((double)ring->size * wanted / ring->steps);
    return (double)rw_call_bytes(call) * ring->steps / whole;
}

double rw_shrink_call(rw_call *call, double scale, double haste, rw_arena *arena) {
    rw_schedule *schedule = &call->schedule;
    rw_schedule whole = *schedule;
    /* Chunks follow the thresholds, and go further only once no more steps can be lost. */
    double wanted = scale < 1 ? fmax(scale, fmin(haste, scale / least_kept(schedule))) : 1;
    double chunk_scale = scale < 1 ? fmax(wanted, least_chunk_scale(schedule, haste > 0)) : 1;
    shrink_chunks(call, chunk_scale);
    scale /= chunk_scale;
    if (scale >= 1)
        return (double)rw_call_bytes(call);
    if (rw_is_ring(schedule))
        return cut_ring(call, scale, arena);
    if (has_fixed_chunks(call)) {
        schedule->layout.rounds = (uint32_t)fmax(round(scale * schedule->rounds), 1);
        scale = (double)schedule->layout.rounds / schedule->rounds;
    }
    schedule->size = (uint64_t)ceil(scale * (double)schedule->size);
    rw_schedule_plan(schedule, schedule->algorithm);
    /* A library's pacing holds its senders back, in place of a window. */
    schedule->window = whole.window == UINT32_MAX ? whole.window : schedule->window;
    schedule->on_rails = whole.on_rails;
    return (double)rw_call_bytes(call);
}
