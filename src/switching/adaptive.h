/* Adaptive routing by local queue depth: each packet takes a random port among those of the best
 * grade. Grades are coarse, as they are in hardware. */
#ifndef RW_SWITCHING_ADAPTIVE_H
#define RW_SWITCHING_ADAPTIVE_H

#include "base/random.h"
#include "switching/switching.h"

/* The queue that makes grade 1: by default a twentieth of the bandwidth-delay product. */
static inline uint64_t rw_adaptive_step(const rw_switching *switching, rw_port_scale port) {
    return switching->adaptive_step ? switching->adaptive_step
                                    : rw_divide_up(rw_port_bdp(switching, port), 20);
}

/* Each grade is twice as deep as the one before. */
static inline uint32_t rw_queue_grade(uint64_t queued, uint64_t step) {
    return queued < step ? 0 : rw_log2(queued / step) + 1;
}

/* Chooses among `count` candidates, whose grades it asks for only as needed. */
static inline uint32_t rw_choose_adaptively(uint32_t count, uint32_t (*grade_of)(void *, uint32_t),
                                            void *context, rw_rng *rng) {
    /* Drawing until the best possible grade turns up is as even as a full scan, and mostly short.
     */
    for (int tries = 0; tries < 3; tries++) {
        uint32_t drawn = rw_rng_below(rng, count);
        if (grade_of(context, drawn) == 0)
            return drawn;
    }
    /* The scan takes 64 candidates at a time, and notes the best as bits, which needs no branch. */
    uint32_t chosen = 0, best = UINT32_MAX, ties = 0;
    for (uint32_t first = 0; first < count; first += 64) {
        uint32_t best_before = best;
        uint64_t bits = 0;
        for (uint32_t i = 0; i < RW_MIN(count - first, 64); i++) {
            uint32_t grade = grade_of(context, first + i);
            bits = (bits & -(uint64_t)(grade >= best)) | (uint64_t)(grade <= best) << i;
            best = RW_MIN(best, grade);
        }
        uint32_t found = (uint32_t)__builtin_popcountll(bits);
        ties = found + (best == best_before ? ties : 0);
        uint32_t drawn = rw_rng_below(rng, ties);
        for (uint32_t i = 0; drawn < found && i < drawn; i++)
            bits &= bits - 1;
        chosen = drawn < found ? first + rw_lowest_bit(bits) : chosen;
    }
    return chosen;
}

#endif
