/* A pipeline takes its busiest link's time plus its fill time, or the time of its chain of
 * dependent steps if that is longer. The chain's time is linear in the number of steps. So the
 * first steps are played without contention, and the rest are extrapolated. */
#include "engine/flow/pipeline.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "collective/playback.h"

enum { MAX_PERIODS = 64, MAX_PLAYED_STEPS = 1 << 15 };

typedef struct {
    const rw_exchanges *exchanges;
    const rw_timings *timings;
    double longest_send;
    size_t next; /* The exchange after the last one used, which a sender often takes next. */
} playback_context;

static double arrival_time(void *context, uint32_t from, uint32_t to, uint64_t bytes, double at) {
    playback_context *timed = context;
    const rw_exchange *found = &timed->exchanges->items[timed->next];
    if (found->from != from || found->to != to)
        found = bsearch(&(rw_exchange){.from = from, .to = to}, timed->exchanges->items,
                        timed->exchanges->count, sizeof *found, rw_compare_exchanges);
    assert(found);
    size_t index = (size_t)(found - timed->exchanges->items);
    timed->next = index + 1 < timed->exchanges->count ? index + 1 : 0;
    const rw_message_timing *timing =
        &timed->timings->distinct.items[timed->timings->of_exchange.items[index]];
    double sending = (double)bytes / timing->rate;
    timed->longest_send = RW_MAX(timed->longest_send, sending);
    return at + sending + timing->delivery_delay;
}

/* The part of a paced chain that overlaps the busiest link's time. A tree's rounds are evenly
 * paced, so a link that is slower than that pace stretches them, and the way up and down the tree
 * adds to it. That holds for SHARP's trees too. */
static double sending_in_chain(const rw_call *call, double link_time, double longest_send) {
    const uint32_t trees = 1U << RW_NCCL_TREE | 1U << RW_NCCL_NVLS_TREE | RW_NCCL_COLLNET;
    double interval = call->pacing.hops[RW_NETWORK_HOP].interval;
    if (!(trees >> call->choice.algorithm & 1) || link_time <= call->schedule.rounds * interval)
        return link_time;
    return (call->schedule.rounds - 1) * interval + longest_send;
}

static bool play_chain(const rw_call *call, const rw_shape *shape, const rw_timings *timings,
                       rw_time step_latency, rw_chain *chain) {
    const rw_schedule *schedule = &call->schedule;
    const rw_pacing *pacing = rw_is_paced(&call->pacing) ? &call->pacing : NULL;
    uint32_t pairs_of_periods = MAX_PLAYED_STEPS / 2 / schedule->period / schedule->group->ranks;
    uint32_t steps = 2 * schedule->period * RW_MIN(RW_MAX(pairs_of_periods, 1), MAX_PERIODS / 2);
    playback_context timed = {&shape->exchanges, timings, 0, 0};
    rw_playback played = {.schedule = schedule,
                          .steps = RW_MIN(steps, schedule->steps),
                          .step_latency = (double)step_latency,
                          .carry = arrival_time,
                          .context = &timed,
                          .pacing = pacing,
                          .skips_receives = pacing && call->choice.algorithm == RW_NCCL_SENDS};
    if (!rw_play_schedule(&played))
        return false;
    uint32_t later_steps = played.steps - played.steps / 2;
    double slope = played.skips_receives ? played.end / played.steps
                                         : (played.end - played.halfway) / later_steps;
    *chain = (rw_chain){played.end + slope * (schedule->steps - played.steps),
                        played.end - slope * played.steps - timed.longest_send, timed.longest_send};
    return true;
}

static uint64_t key_of_chain(const rw_call *call, const rw_shape *shape,
                             const rw_timings *timings) {
    const uint64_t own[] = {shape->key, call->schedule.size, call->choice.algorithm,
                            call->pacing.turn_steps};
    uint64_t key = rw_key_of_words(own, RW_LENGTH(own));
    for (const rw_hop_costs *c = call->pacing.hops; c < call->pacing.hops + RW_HOP_KINDS; c++) {
        const uint64_t words[] = {key,
                                  rw_bits_of(c->expansion),
                                  rw_bits_of(c->delay),
                                  rw_bits_of(c->delay_per_byte),
                                  rw_bits_of(c->interval),
                                  rw_bits_of(c->interval_per_byte),
                                  rw_bits_of(c->link_per_byte)};
        key = rw_key_of_words(words, RW_LENGTH(words));
    }
    for (size_t i = 0; i < timings->distinct.count; i++) {
        const rw_message_timing *timing = &timings->distinct.items[i];
        const uint64_t words[] = {key, rw_bits_of(timing->delivery_delay),
                                  rw_bits_of(timing->rate)};
        key = rw_key_of_words(words, RW_LENGTH(words));
    }
    for (size_t i = 0; i < timings->of_exchange.count; i++)
        key = (key ^ key >> 32) * RW_GOLDEN + timings->of_exchange.items[i];
    return rw_mix(key) >> 1;
}

bool rw_time_pipeline(rw_chain_cache *cache, rw_load_profile *profile, const rw_call *call,
                      const rw_shape *shape, const rw_timings *timings, rw_time step_latency,
                      rw_time overlap) {
    rw_chain chain;
    rw_map_entry *entry = rw_map_add(&cache->numbers, key_of_chain(call, shape, timings));
    if (entry && !entry->number && play_chain(call, shape, timings, step_latency, &chain) &&
        RW_PUSH(cache->known, chain))
        entry->number = cache->known.count;
    if (!entry || !entry->number)
        return false;
    chain = cache->known.items[entry->number - 1];
    double fill_time = chain.fill_time;
    /* A library paces its messages within the links' rates, so the chain has their time in it. */
    if (rw_is_paced(&call->pacing) && profile->solo_rate > 0)
        fill_time = fmin(fill_time, chain.time - sending_in_chain(call, 1 / profile->solo_rate,
                                                                  chain.longest_send));
    fill_time = fmax(fill_time, (double)(profile->delivery_delay + step_latency));
    /* Only latencies can overlap the next run. */
    fill_time = fmax(fill_time, (double)(overlap - call->pacing.launch - call->delay));
    profile->delivery_delay = (rw_time)ceil(fill_time) - step_latency;
    rw_profile_set_min_time(profile, chain.time - fill_time);
    return true;
}

static double after_one_unit(void *context, uint32_t from, uint32_t to, uint64_t bytes, double at) {
    (void)context, (void)from, (void)to, (void)bytes;
    return at + 1;
}

bool rw_find_overlap(const rw_call *call, const rw_shape *shape, const rw_timings *timings,
                     rw_time step_latency, rw_overlap *overlap) {
    playback_context timed = {&shape->exchanges, timings, 0, 0};
    rw_playback played = {.schedule = &call->schedule, .carry = after_one_unit};
    if (timings)
        played = (rw_playback){.schedule = &call->schedule,
                               .step_latency = (double)step_latency,
                               .carry = arrival_time,
                               .context = &timed,
                               .pacing = rw_is_paced(&call->pacing) ? &call->pacing : NULL};
    double first = 0, period = 0;
    if (!rw_play_runs(played, call->runs, &first, &period))
        return false;
    double saved = fmax(first - period, 0);
    *overlap = timings ? (rw_overlap){.time = (rw_time)saved}
                       : (rw_overlap){.share = saved / fmax(first, 1)};
    return true;
}

void rw_chain_cache_free(rw_chain_cache *cache) {
    free(cache->numbers.entries);
    free(cache->known.items);
}
