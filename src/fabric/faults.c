#include "fabric/faults.h"

#include <assert.h>
#include <stdlib.h>

const char *const rw_fault_names[RW_FAULT_KINDS] = {"down", "flap", "blackhole", "loss", "slow"};

rw_status rw_faults_add(rw_faults *faults, const rw_fabric *fabric, rw_fault fault, uint32_t most,
                        uint32_t *cables, rw_diag *diag) {
    uint32_t device = fault.devices[0], other = fault.devices[1];
    assert(fault.kind < RW_FAULT_KINDS && (fault.kind != RW_FLAP || fault.period > fault.down_for));
    *cables = 0;
    for (uint32_t p = fabric->first_port[device]; p < fabric->first_port[device + 1]; p++) {
        if (fault.only_cable && fault.only_cable != fabric->ports[p].cable + 1)
            continue;
        if ((other != RW_NONE && rw_peer_device(fabric, p) != other) || ++*cables > most)
            continue;
        if (faults->hits.count == RW_MAX_CABLES)
            return rw_fail_at(diag, fault.where, "the faults hit over the limit of %d cables",
                              RW_MAX_CABLES);
        if (!RW_PUSH(faults->hits,
                     (rw_fault_hit){fabric->ports[p].cable, (uint32_t)faults->list.count}))
            return rw_fail_memory(diag);
    }
    return RW_PUSH(faults->list, fault) ? RW_OK : rw_fail_memory(diag);
}

static int compare_hits(const void *left, const void *right) {
    const rw_fault_hit *a = left, *b = right;
    return a->cable != b->cable ? RW_COMPARE(a->cable, b->cable) : RW_COMPARE(a->fault, b->fault);
}

void rw_faults_sort(rw_faults *faults) {
    if (faults->hits.count)
        qsort(faults->hits.items, faults->hits.count, sizeof(rw_fault_hit), compare_hits);
}

void rw_faults_free(rw_faults *faults) {
    free(faults->list.items);
    free(faults->hits.items);
    *faults = (rw_faults){0};
}

static size_t first_hit(const rw_faults *faults, uint32_t cable) {
    size_t low = 0, high = faults->hits.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (faults->hits.items[middle].cable < cable)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_hit(const rw_faults *faults, size_t index, uint32_t cable) {
    return index < faults->hits.count && faults->hits.items[index].cable == cable;
}

bool rw_cable_has_faults(const rw_faults *faults, uint32_t cable) {
    return is_hit(faults, first_hit(faults, cable), cable);
}

bool rw_fault_is_active(const rw_fault *fault, rw_time now) {
    return now >= fault->at && now < fault->until &&
           (fault->kind != RW_FLAP || (now - fault->at) % fault->period < fault->down_for);
}

rw_condition rw_cable_condition(const rw_faults *faults, uint32_t cable, rw_time now) {
    rw_condition condition = {.rate = RW_MAX_RATE};
    for (size_t i = first_hit(faults, cable); is_hit(faults, i, cable); i++) {
        const rw_fault *fault = &faults->list.items[faults->hits.items[i].fault];
        if (!rw_fault_is_active(fault, now))
            continue;
        condition.down |= rw_fault_shows(fault);
        condition.blackhole |= fault->kind == RW_BLACKHOLE;
        if (fault->kind == RW_LOSS)
            condition.loss += (1 - condition.loss) * fault->share;
        if (fault->kind == RW_SLOW)
            condition.rate = RW_MIN(condition.rate, fault->rate);
    }
    assert(condition.loss >= 0 && condition.loss <= 1);
    return condition;
}

static rw_time next_change_of_rate(const rw_faults *faults, uint32_t cable, rw_time now) {
    rw_time next = RW_NEVER;
    for (size_t i = first_hit(faults, cable); is_hit(faults, i, cable); i++) {
        const rw_fault *fault = &faults->list.items[faults->hits.items[i].fault];
        if (fault->kind == RW_SLOW && now < fault->until)
            next = RW_MIN(next, now < fault->at ? fault->at : fault->until);
    }
    return next;
}

double rw_cable_mean_rate(const rw_faults *faults, uint32_t cable, rw_rate rate, rw_time from,
                          rw_time to) {
    double mean = 0;
    for (rw_time now = from; now < to;) {
        rw_time change = next_change_of_rate(faults, cable, now), next = RW_MIN(change, to);
        rw_rate most = rw_cable_condition(faults, cable, now).rate;
        mean += (double)RW_MIN(rate, most) * ((double)(next - now) / (double)(to - from));
        assert(next > now);
        now = next;
    }
    return mean;
}

bool rw_mark_down_cables(const rw_faults *faults, rw_time now, bool *down) {
    bool any = false;
    for (size_t i = 0; i < faults->hits.count; i++) {
        uint32_t cable = faults->hits.items[i].cable;
        if (!i || faults->hits.items[i - 1].cable != cable)
            any |= down[cable] = rw_cable_condition(faults, cable, now).down;
    }
    return any;
}

static rw_time next_change(const rw_faults *faults, rw_time now, bool only_visible) {
    rw_time next = RW_NEVER;
    for (size_t i = 0; i < faults->list.count; i++) {
        const rw_fault *fault = &faults->list.items[i];
        if ((only_visible && !rw_fault_shows(fault)) || now >= fault->until)
            continue;
        next = RW_MIN(next, now < fault->at ? fault->at : fault->until);
        if (fault->kind == RW_FLAP && now >= fault->at) {
            rw_time phase = (now - fault->at) % fault->period;
            next = RW_MIN(next, now - phase +
                                    (phase < fault->down_for ? fault->down_for : fault->period));
        }
    }
    assert(next > now);
    return next;
}

rw_time rw_next_visible_change(const rw_faults *faults, rw_time now) {
    return next_change(faults, now, true);
}

rw_time rw_next_fault_change(const rw_faults *faults, rw_time now) {
    return next_change(faults, now, false);
}

void rw_describe_fault(const rw_fault *fault, const rw_fabric *fabric, char *text, size_t size) {
    rw_name_buffer name;
    bool is_link = fault->devices[1] != RW_NONE;
    rw_append(text, size, "%s %.60s", is_link ? "link" : "switch",
              rw_device_name(fabric, fault->devices[0], &name));
    if (is_link)
        rw_append(text, size, " - %.60s", rw_device_name(fabric, fault->devices[1], &name));
    rw_append(text, size, " (%s", rw_fault_names[fault->kind]);
    if (fault->kind == RW_SLOW)
        rw_append(text, size, ", at %s", rw_spell_rounded(fault->rate, RW_RATE).text);
    if (fault->kind == RW_LOSS)
        rw_append(text, size, " of %.4g%%", 100 * fault->share);
    if (fault->kind == RW_FLAP)
        rw_append(text, size, ", down for %s of every %s",
                  fault->down_for == fault->period / 2 ? "half"
                                                       : rw_spell_time(fault->down_for).text,
                  rw_spell_time(fault->period).text);
    if (fault->until != RW_NEVER)
        rw_append(text, size, ") from %s to %s", rw_spell_time(fault->at).text,
                  rw_spell_time(fault->until).text);
    else if (fault->at)
        rw_append(text, size, ") from %s on", rw_spell_time(fault->at).text);
    else
        rw_append(text, size, ") throughout");
}
