#include "study/run_warnings.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

/* It competes with its own text if that is there, and otherwise for a free place or the latest. */
static void offer(rw_run_warnings *w, const rw_run_warning *offered) {
    rw_run_warning *place = w->items, *latest = w->items, *end = w->items + w->count;
    for (; place < end && strcmp(place->text, offered->text) != 0; place++)
        latest = place->order > latest->order ? place : latest;
    if (place == end && w->count < RW_MAX_WARNINGS) {
        w->items[w->count++] = *offered;
        return;
    }
    place = place == end ? latest : place;
    if (offered->order < place->order)
        *place = *offered;
}

void rw_run_warnings_add(rw_run_warnings *w, uint32_t run, const rw_diag *of_run) {
    for (size_t i = 0; i < of_run->warning_count; i++) {
        rw_run_warning offered = {(uint64_t)run * RW_MAX_WARNINGS + i, ""};
        rw_append(offered.text, sizeof offered.text, "%s", of_run->warnings[i]);
        pthread_mutex_lock(&w->lock);
        offer(w, &offered);
        pthread_mutex_unlock(&w->lock);
    }
}

void rw_run_warnings_put(const rw_run_warnings *w, rw_cargo *cargo) {
    RW_PUT(cargo, w->count);
    rw_cargo_put(cargo, w->items, w->count * sizeof *w->items);
}

void rw_run_warnings_take(rw_run_warnings *w, rw_cargo *cargo) {
    size_t count = 0;
    for (RW_TAKE(cargo, count); count; count--) {
        rw_run_warning offered;
        RW_TAKE(cargo, offered);
        offer(w, &offered);
    }
}

static int compare_orders(const void *left, const void *right) {
    const rw_run_warning *a = left, *b = right;
    return RW_COMPARE(a->order, b->order);
}

void rw_run_warnings_tell(rw_run_warnings *w, rw_diag *diag) {
    qsort(w->items, w->count, sizeof *w->items, compare_orders);
    for (const rw_run_warning *warning = w->items; warning < w->items + w->count; warning++) {
        size_t same = 0;
        while (same < diag->warning_count && strcmp(diag->warnings[same], warning->text) != 0)
            same++;
        if (same == diag->warning_count)
            rw_warn(diag, RW_NOWHERE, "%s", warning->text);
    }
}
