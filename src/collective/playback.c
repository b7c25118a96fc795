#include "collective/playback.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/vector.h"

/* How far one channel of one rank has come. */
typedef struct {
    double now;
    uint32_t step;
    bool waiting;          /* It has made its step's send, and waits for that step's message. */
    bool has_paid_latency; /* It has waited the step latency since its last receive. */
    rw_channel_clock clock;
} cursor;

typedef struct {
    rw_playback *playback;
    cursor **channels; /* Each is NULL, or has a cursor for every rank. */
    rw_map early;      /* Arrival times of messages not yet waited for, by cursor and step. */
    RW_VECTOR(uint64_t) ready;
} player;

static uint64_t cursor_number(const player *p, uint32_t channel, uint32_t rank) {
    return (uint64_t)channel * p->playback->schedule->group->ranks + rank;
}

static bool open_channel(player *p, uint32_t channel) {
    uint32_t ranks = p->playback->schedule->group->ranks;
    p->channels[channel] = RW_NEW(cursor, ranks);
    bool allocated = p->channels[channel] != NULL;
    for (uint32_t rank = ranks; allocated && rank-- > 0;) {
        p->channels[channel][rank].now =
            p->playback->rank_times ? p->playback->rank_times[rank] : 0;
        allocated = RW_PUSH(p->ready, cursor_number(p, channel, rank));
    }
    return allocated;
}

static void finish_step(rw_playback *playback, cursor *c) {
    if (++c->step == playback->steps / 2)
        playback->halfway = RW_MAX(playback->halfway, c->now);
}

static void receive(cursor *c, double arrival) {
    c->now = RW_MAX(c->now, arrival);
    c->waiting = c->has_paid_latency = false;
}

static bool deliver(player *p, const rw_step *step, double arrival) {
    if (p->playback->skips_receives)
        p->playback->end = RW_MAX(p->playback->end, arrival);
    if (p->playback->skips_receives || step->to_step >= p->playback->steps)
        return true;
    if (!p->channels[step->to_channel] && !open_channel(p, step->to_channel))
        return false;
    cursor *c = &p->channels[step->to_channel][step->to];
    uint64_t number = cursor_number(p, step->to_channel, step->to);
    if (c->waiting && c->step == step->to_step) {
        receive(c, arrival);
        finish_step(p->playback, c);
        return RW_PUSH(p->ready, number);
    }
    rw_map_entry *entry = rw_map_add(&p->early, number << 32 | step->to_step);
    if (entry)
        memcpy(&entry->number, &arrival, sizeof arrival);
    return entry != NULL;
}

/* Returns when the step's message arrives. */
static double send(const rw_playback *playback, cursor *c, uint32_t rank, const rw_step *step) {
    const rw_pacing *pacing = playback->pacing;
    uint64_t bytes = step->sent.bytes;
    c->now += c->has_paid_latency ? 0 : playback->step_latency;
    c->has_paid_latency = true;
    if (!pacing)
        return playback->carry(playback->context, rank, step->to, bytes, c->now);
    rw_hop_kind hop = rw_hop_between(playback->schedule->group, rank, step->to);
    c->now = RW_MAX(c->now, (double)rw_next_turn(&c->clock, pacing, c->step));
    rw_time leaves = rw_take_turn(&c->clock, pacing, c->step, hop, bytes, (rw_time)c->now);
    return playback->carry(playback->context, rank, step->to, rw_message_size(pacing, hop, bytes),
                           (double)leaves);
}

static bool advance(player *p, uint64_t number) {
    rw_playback *playback = p->playback;
    uint32_t ranks = playback->schedule->group->ranks, channel = (uint32_t)(number / ranks),
             rank = (uint32_t)(number % ranks);
    cursor *c = &p->channels[channel][rank];
    for (; c->step < playback->steps; finish_step(playback, c)) {
        rw_step step = rw_schedule_step(playback->schedule, rank, channel, c->step);
        if (step.to != RW_NONE && !deliver(p, &step, send(playback, c, rank, &step)))
            return false;
        if (step.from == RW_NONE)
            continue;
        rw_map_entry *entry = rw_map_find(&p->early, number << 32 | c->step);
        c->waiting = !entry;
        if (!entry)
            return true;
        double arrival;
        memcpy(&arrival, &entry->number, sizeof arrival);
        rw_map_remove(&p->early, entry);
        receive(c, arrival);
    }
    playback->end = RW_MAX(playback->end, c->now);
    return true;
}

static void note_ends(const player *p) {
    const rw_schedule *schedule = p->playback->schedule;
    double *times = p->playback->rank_times;
    for (uint32_t channel = 0; channel < schedule->channels; channel++)
        for (uint32_t rank = 0; p->channels[channel] && rank < schedule->group->ranks; rank++)
            times[rank] = RW_MAX(times[rank], p->channels[channel][rank].now);
}

bool rw_play_schedule(rw_playback *playback) {
    enum { STAGES = 3 };
    const rw_schedule *schedule = playback->schedule;
    player p = {playback, .channels = RW_NEW(cursor *, schedule->channels)};
    playback->halfway = playback->end = 0;
    uint32_t last = schedule->channels - 1;
    bool allocated = p.channels && open_channel(&p, 0) && (!last || open_channel(&p, last));
    /* A library's stages are channels, and any of them may be the one that sends first. */
    uint32_t opened = playback->pacing ? STAGES : 1;
    if (playback->rank_times)
        opened = RW_MAX(opened, 2 * RW_MAX(schedule->layout.rails, schedule->group->rails));
    for (uint32_t channel = 1; allocated && channel < RW_MIN(last, opened); channel++)
        allocated = open_channel(&p, channel);
    while (allocated && p.ready.count)
        allocated = advance(&p, p.ready.items[--p.ready.count]);
    if (allocated && playback->rank_times)
        note_ends(&p);
    for (uint32_t channel = 0; p.channels && channel < schedule->channels; channel++)
        free(p.channels[channel]);
    free(p.channels);
    free(p.early.entries);
    free(p.ready.items);
    return allocated;
}

/* Ranks that wait for each other go through a cycle, of up to as many runs as a host has GPUs. A
 * longer one goes round all ranks, and shows in their mean. */
bool rw_play_runs(rw_playback playback, uint64_t runs, double *first, double *period) {
    enum { CYCLE = 8 };
    uint32_t ranks = playback.schedule->group->ranks;
    double ends[2 * CYCLE + 1] = {0}, means[RW_LENGTH(ends)] = {0};
    playback.steps = playback.schedule->steps / playback.schedule->rounds;
    playback.rank_times = RW_NEW(double, ranks);
    bool allocated = playback.rank_times;
    for (size_t run = 0; allocated && run < RW_LENGTH(ends); run++) {
        allocated = rw_play_schedule(&playback);
        ends[run] = playback.end;
        for (uint32_t rank = 0; rank < ranks; rank++)
            means[run] += playback.rank_times[rank] / ranks;
    }
    *first = ends[0];
    double settled =
        fmax(playback.end - ends[CYCLE], means[RW_LENGTH(means) - 1] - means[CYCLE]) / CYCLE;
    /* The last run may end anywhere in the cycle, unless it was played. */
    double excess = 0;
    for (size_t run = 1; run < RW_MIN(runs, RW_LENGTH(ends)); run++) {
        double own = ends[run] - ends[0] - (double)run * settled;
        excess = runs > RW_LENGTH(ends) ? fmax(excess, own) : own;
    }
    *period = settled + excess / fmax((double)runs - 1, 1);
    free(playback.rank_times);
    return allocated;
}
