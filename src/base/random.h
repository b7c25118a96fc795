/* The random streams of a run. Each entity owns one, so that adding an entity changes no other's
 * draws. */
#ifndef RW_BASE_RANDOM_H
#define RW_BASE_RANDOM_H

#include <railweave/plugin/random.h>

typedef enum {
    RW_STREAM_HASH = 1,
    RW_STREAM_SWITCH,
    RW_STREAM_LOSS,
    RW_STREAM_CONNECTION,
    RW_STREAM_CREDIT,
    RW_STREAM_PLACEMENT,
    RW_STREAM_PATTERN,
    RW_STREAM_SKEW,
    RW_STREAM_TIES,
    RW_STREAM_SAMPLE,
    RW_STREAM_MARKS,
} rw_stream;

static inline uint64_t rw_hash_text(const char *text) {
    uint64_t hash = 0;
    for (; *text; text++)
        hash = rw_mix(hash + (unsigned char)*text);
    return hash;
}

static inline rw_rng rw_rng_for(uint64_t seed, rw_stream stream, uint64_t entity) {
    return (rw_rng){rw_mix_pair(rw_mix_pair(seed, stream), entity)};
}

static inline void rw_rng_shuffle(rw_rng *rng, uint32_t *items, uint32_t count) {
    for (uint32_t left = count; left > 1; left--) {
        uint32_t other = rw_rng_below(rng, left), held = items[other];
        items[other] = items[left - 1];
        items[left - 1] = held;
    }
}

#endif
