/* How many packets a train may have; see trains.h. */
#ifndef RW_ENGINE_HYBRID_TRAIN_LIMITS_H
#define RW_ENGINE_HYBRID_TRAIN_LIMITS_H

#include <math.h>

#include "model/model.h"

enum { RW_MOST_TRAIN_PACKETS = 32 }; /* A packet's tag has a bit for the mark of each. */

/* In packets. Zero allows no trains. */
typedef struct {
    double by_header;
    double by_queues;    /* This shrinks with the switches' thresholds and buffers. */
    double by_exchanges; /* This shrinks with the messages. */
} rw_train_limits;

bool rw_loses_at_random(const rw_model *model);
rw_train_limits rw_train_limits_of(const rw_model *model);

/* With thresholds and messages at these scales. It is 1 where single packets matter. */
static inline uint32_t rw_longest_train(const rw_train_limits *limits, double thresholds,
                                        double messages) {
    double packets = fmin(limits->by_queues * thresholds, limits->by_exchanges * messages);
    return (uint32_t)fmax(fmin(packets, limits->by_header), 1);
}

static inline bool rw_allows_trains(const rw_train_limits *limits) {
    return rw_longest_train(limits, 1, 1) > 1;
}

#endif
