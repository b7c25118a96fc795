/* Times a schedule by its dependencies alone, as if its messages never competed for a link. */
#ifndef RW_COLLECTIVE_PLAYBACK_H
#define RW_COLLECTIVE_PLAYBACK_H

#include "collective/collective.h"
#include "collective/pacing.h"

/* The caller sets the first block of fields. Times are in any one unit. */
typedef struct {
    const rw_schedule *schedule;
    uint32_t steps; /* How many of each channel's first steps are played. */
    double step_latency;
    /* Returns the arrival time of a message that leaves at `at`. It is not called in order of time.
     */
    double (*carry)(void *context, uint32_t from, uint32_t to, uint64_t bytes, double at);
    void *context;
    const rw_pacing *pacing; /* NULL for none. With one, times are picoseconds. */
    /* No send waits for a receive, so only the last arrival matters, and `halfway` is not found. */
    bool skips_receives;
    /* NULL if all ranks begin at 0. Otherwise when each does, which becomes when it ends. */
    double *rank_times;

    double halfway, end; /* When the last channel has done half of the steps, and all. */
} rw_playback;

/* Plays the first and last channels of every rank, and those that they send to; the others are much
 * the same. With `rank_times` it plays two for each rail, as a double tree has. False when memory
 * is short. */
bool rw_play_schedule(rw_playback *playback);
/* Plays runs of one round, which each rank begins when it has ended the one before. Sets `first` to
 * the first run's time, and `period` to the mean of the others'. It sets `steps` and `rank_times`
 * itself.
 */
bool rw_play_runs(rw_playback playback, uint64_t runs, double *first, double *period);

#endif
