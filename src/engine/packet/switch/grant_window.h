/* Counts the bytes that a GSE port has granted and not yet passed on. Without a limit on them, the
 * queues of an oversubscribed fabric would grow until packets overtook each other by more than the
 * reorder timeout. */
#ifndef RW_ENGINE_PACKET_SWITCH_GRANT_WINDOW_H
#define RW_ENGINE_PACKET_SWITCH_GRANT_WINDOW_H

#include <assert.h>

#include "base/numbers.h"
#include "base/units.h"

typedef struct {
    uint64_t expected; /* Cumulative bytes: granted, and sure to be sent. */
    uint64_t passed;   /* Cumulative bytes: forwarded in order, or skipped. */
    uint64_t missing;  /* Skipped. They still count, since they may only be in a long queue. */
} rw_grant_counts;

/* One stream's part of a window. */
typedef struct rw_grant_account {
    rw_grant_counts counts;
    struct rw_grant_window *window;
    bool is_listed;
    struct rw_grant_account *next;
    uint64_t was_expected, was_missing; /* At the last review. */
} rw_grant_account;

typedef struct rw_grant_window {
    uint64_t outstanding;
    rw_grant_account *accounts; /* All that have bytes outstanding, and some that had. */
    rw_time reviewed_at;
} rw_grant_window;

static inline uint64_t rw_outstanding_of(rw_grant_counts counts) {
    return counts.expected - RW_MIN(counts.passed, counts.expected) + counts.missing;
}

static inline void rw_set_grant_counts(rw_grant_account *account, rw_grant_counts counts) {
    rw_grant_window *window = account->window;
    assert(rw_outstanding_of(account->counts) <= window->outstanding);
    window->outstanding += rw_outstanding_of(counts) - rw_outstanding_of(account->counts);
    account->counts = counts;
    if (account->is_listed)
        return;
    account->is_listed = true;
    account->next = window->accounts;
    window->accounts = account;
}

/* Bytes that are outstanding at two reviews, `patience` or more apart, count as lost. */
static inline void rw_review_grants(rw_grant_window *window, rw_time patience, rw_time now) {
    if (now - window->reviewed_at < patience)
        return;
    window->reviewed_at = now;
    for (rw_grant_account **link = &window->accounts, *account; (account = *link);) {
        rw_grant_counts counts = account->counts;
        counts.passed = RW_MAX(counts.passed, account->was_expected);
        counts.missing -= RW_MIN(counts.missing, account->was_missing);
        rw_set_grant_counts(account, counts);
        account->was_expected = counts.expected;
        account->was_missing = counts.missing;
        account->is_listed = rw_outstanding_of(counts) > 0;
        if (account->is_listed)
            link = &account->next;
        else
            *link = account->next;
    }
}

#endif
