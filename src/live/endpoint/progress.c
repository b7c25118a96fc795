/* Decides which thread makes progress on an endpoint.
 *
 * A caller that waits polls the endpoint itself, so that no other thread must wake for its
 * operation to end. Further callers sleep until something completes. When no caller has polled for
 * TAKEOVER_DELAY, the progress thread takes over: it runs asynchronous operations, and replies to
 * pings while the rank computes. */
#include <assert.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "live/endpoint/endpoint.h"

#define FIRST_SPIN (300 * RW_US)
#define COALESCING_DELAY (200 * RW_US)
#define SLOW_YIELD RW_MS
#define SPIN_BACKOFF (50 * RW_MS)
#define TAKEOVER_DELAY (2 * RW_MS)

/* The polling thread releases the lock only for an instant, so `contenders` tells it to wait until
 * the others have had it. */
void rw_endpoint_lock(rw_endpoint *e) {
    atomic_fetch_add(&e->contenders, 1);
    pthread_mutex_lock(&e->lock);
    atomic_fetch_sub(&e->contenders, 1);
}

static void announce_completions(rw_endpoint *e) {
    if (e->has_completions && e->waiters)
        pthread_cond_broadcast(&e->changed);
    e->has_completions = false;
}

void rw_endpoint_unlock(rw_endpoint *e) {
    announce_completions(e);
    pthread_mutex_unlock(&e->lock);
}

static void wake_sleepers(const rw_endpoint *e) {
    if (e->sleepers)
        eventfd_write(e->wakeup_file, 1);
}

static void sleep_until_event(rw_endpoint *e) {
    bool coalesces =
        rw_endpoint_can_coalesce(e); /* Waking for each packet costs more than handling it. */
    rw_time span =
        coalesces ? COALESCING_DELAY : rw_endpoint_prepare_to_sleep(e) - rw_endpoint_now(e);
    struct pollfd files[] = {{coalesces ? -1 : e->poller, POLLIN, 0}, {e->wakeup_file, POLLIN, 0}};
    struct timespec left = rw_timespec_of(span);
    e->sleepers++;
    rw_endpoint_unlock(e);
    ppoll(files, 2, &left, NULL);
    rw_endpoint_lock(e);
    assert(e->sleepers > 0);
    eventfd_t count = 0;
    /* Only the last sleeper to wake resets the eventfd, or another would miss the wake-up. */
    if (!--e->sleepers && files[1].revents)
        eventfd_read(e->wakeup_file, &count);
}

static void yield_lock(rw_endpoint *e, bool to_other_processes) {
    rw_endpoint_unlock(e);
    if (to_other_processes)
        sched_yield();
    while (atomic_load(&e->contenders))
        sched_yield();
    pthread_mutex_lock(&e->lock);
}

void rw_progress_wake(rw_endpoint *e) {
    e->caller_polled_at = 0;
    wake_sleepers(e);
    if (!e->caller_polls)
        pthread_cond_signal(&e->parked);
}

void rw_progress_poll(rw_endpoint *e) {
    rw_endpoint_progress(e);
    e->caller_polled_at = rw_endpoint_now(e);
    wake_sleepers(e); /* The progress thread's deadline is out of date. */
}

/* Spinning pays for a short operation and for shared memory. The spin yields, as the peer may be
 * waiting for this core. A slow yield means that a busy program took the core, and a sleeping
 * thread would get it back sooner, so spinning then stops for a while. */
static void idle(rw_endpoint *e, rw_time now) {
    if (now >= e->spin_until || now < e->no_spin_until) {
        sleep_until_event(e);
        return;
    }
    yield_lock(e, true);
    if (rw_endpoint_now(e) - now > SLOW_YIELD)
        e->no_spin_until = now + SPIN_BACKOFF;
}

void rw_progress_until(rw_endpoint *e, bool (*reached)(const void *goal), const void *goal) {
    if (e->caller_polls)
        wake_sleepers(e);
    while (e->caller_polls && !reached(goal)) {
        e->waiters++;
        pthread_cond_wait(&e->changed, &e->lock);
        e->waiters--;
    }
    if (reached(goal))
        return;
    assert(!e->caller_polls);
    e->caller_polls = true;
    e->spin_until = rw_endpoint_now(e) + FIRST_SPIN;
    while (!reached(goal)) {
        bool busy = rw_endpoint_progress(e);
        e->caller_polled_at = rw_endpoint_now(e);
        if (busy)
            yield_lock(e, false);
        else if (!reached(goal))
            idle(e, e->caller_polled_at);
    }
    e->caller_polls = false;
    e->has_completions = true; /* Wakes the waiters, as one may have to take over. */
    wake_sleepers(e);          /* The progress thread's deadline is out of date. */
}

static void park(rw_endpoint *e) {
    struct timespec until = rw_timespec_of(rw_endpoint_now(e) + TAKEOVER_DELAY);
    until.tv_sec += e->udp_context.clock.first_second;
    announce_completions(e);
    pthread_cond_clockwait(&e->parked, &e->lock, CLOCK_MONOTONIC, &until);
}

static void *run_progress_thread(void *endpoint) {
    rw_endpoint *e = endpoint;
    rw_endpoint_lock(e);
    while (!e->stopping) {
        if (e->caller_polls || rw_endpoint_now(e) - e->caller_polled_at < TAKEOVER_DELAY)
            park(e);
        else if (rw_endpoint_progress(e))
            yield_lock(e, false);
        else
            sleep_until_event(e);
    }
    rw_endpoint_unlock(e);
    return NULL;
}

bool rw_progress_start(rw_endpoint *e) {
    e->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    e->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    e->parked = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    e->wakeup_file = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (e->wakeup_file < 0)
        return false;
    sigset_t all, before; /* Signals are for the program's own threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&e->progress_thread, NULL, run_progress_thread, e) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started)
        close(e->wakeup_file);
    return started;
}

void rw_progress_stop(rw_endpoint *e) {
    rw_endpoint_lock(e);
    e->stopping = true;
    rw_progress_wake(e);
    rw_endpoint_unlock(e);
    pthread_join(e->progress_thread, NULL);
    close(e->wakeup_file);
    pthread_mutex_destroy(&e->lock);
    pthread_cond_destroy(&e->changed);
    pthread_cond_destroy(&e->parked);
}
