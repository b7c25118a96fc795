#include "engine/packet/core/calendar.h"

#include <assert.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/vector.h"

enum { SMALLEST_INBOX = 4, WINDOWS_TO_REUSE = 3 };

bool rw_calendar_init(rw_calendar *c, uint32_t nodes, uint32_t width, uint32_t slots) {
    assert(width > 0 && width <= RW_MAX_WINDOW);
    assert(slots >= 2 && slots <= RW_MAX_SLOTS && !(slots & (slots - 1)));
    uint32_t node_words = (uint32_t)rw_divide_up(nodes, 64);
    uint32_t slot_words = node_words + (uint32_t)rw_divide_up(node_words, 64);
    *c = (rw_calendar){.horizon = (uint64_t)slots * width,
                       .per_width = (1ULL << RW_RECIPROCAL_BITS) / width + 1,
                       .width = width,
                       .slot_mask = slots - 1,
                       .slot_bits = rw_lowest_bit(slots),
                       .nodes = nodes,
                       .inbox_memory =
                           RW_NEW(char, (size_t)slots *nodes * sizeof(rw_inbox) + RW_CACHE_LINE),
                       .due = RW_NEW(uint64_t, (size_t)slots * slot_words),
                       .odd = RW_NEW(uint64_t, node_words),
                       .node_words = node_words,
                       .slot_words = slot_words,
                       .usual_size = RW_NEW(uint8_t, nodes),
                       .far_wake = RW_NEW(rw_time, nodes)};
    if (c->inbox_memory)
        c->inboxes = (rw_inbox *)(c->inbox_memory + -(uintptr_t)c->inbox_memory % RW_CACHE_LINE);
    return c->inboxes && c->due && c->odd && c->usual_size && c->far_wake;
}

void rw_calendar_free(rw_calendar *c) {
    for (size_t i = 0; c->inboxes && i < (size_t)(c->slot_mask + 1) * c->nodes; i++)
        free(c->inboxes[i].items);
    for (rw_spare_inboxes *spare = c->spare; spare < c->spare + RW_INBOX_SIZES; spare++) {
        for (size_t i = 0; i < spare->stack.count; i++)
            free(spare->stack.items[i]);
        free(spare->stack.items);
    }
    free(c->inbox_memory);
    free(c->due);
    free(c->odd);
    free(c->usual_size);
    free(c->far_wake);
    free(c->far.items);
    free(c->far_packets.items);
}

static void mark_due(rw_calendar *c, uint32_t slot, uint32_t node) {
    uint64_t *words = c->due + (size_t)slot * c->slot_words;
    words[node / 64] |= 1ULL << node % 64;
    words[c->node_words + node / 4096] |= 1ULL << node / 64 % 64;
    c->busy_slots |= 1ULL << slot;
}

static uint32_t size_class(uint32_t capacity) {
    return rw_lowest_bit(capacity / SMALLEST_INBOX);
}

static void recycle_inbox(rw_calendar *c, const rw_inbox *inbox) {
    rw_spare_inboxes *spare = &c->spare[size_class(inbox->capacity)];
    assert(spare->stack.count < spare->made);
    spare->stack.items[spare->stack.count++] = inbox->items;
}

/* Returns NULL when memory is short. */
static rw_packet *take_memory(rw_spare_inboxes *spare, uint32_t size) {
    if (spare->stack.count)
        return spare->stack.items[--spare->stack.count];
    if (!RW_RESERVE(spare->stack, spare->made + 1))
        return NULL;
    spare->made++;
    return aligned_alloc(RW_CACHE_LINE, sizeof(rw_packet) * SMALLEST_INBOX << size);
}

static __attribute__((noinline)) bool grow(rw_calendar *c, uint32_t slot, uint32_t node) {
    rw_inbox *inbox = rw_calendar_inbox(c, slot, node);
    uint32_t size = inbox->items ? size_class(inbox->capacity) + 1 : c->usual_size[node];
    rw_packet *items = size < RW_INBOX_SIZES ? take_memory(&c->spare[size], size) : NULL;
    if (!items) {
        c->out_of_memory = true;
        return false;
    }
    if (inbox->items) {
        memcpy(items, inbox->items, inbox->count * sizeof *items);
        recycle_inbox(c, inbox);
    }
    inbox->items = items;
    inbox->capacity = (uint32_t)SMALLEST_INBOX << size;
    mark_due(c, slot, node);
    return true;
}

/* In a lightly loaded fabric most packets find their inbox empty, so that case is kept short. */
__attribute__((noinline)) bool rw_calendar_grow(rw_calendar *c, rw_inbox *inbox) {
    size_t place = (size_t)(inbox - c->inboxes);
    uint32_t slot = (uint32_t)place & c->slot_mask, node = (uint32_t)(place >> c->slot_bits);
    uint32_t size = c->usual_size[node];
    rw_spare_inboxes *spare = &c->spare[size];
    if (inbox->items || !spare->stack.count)
        return grow(c, slot, node);
    rw_packet *items = spare->stack.items[--spare->stack.count];
    rw_prefetch(items, 2 * sizeof *items);
    *inbox = (rw_inbox){items, 0, (uint32_t)SMALLEST_INBOX << size};
    mark_due(c, slot, node);
    return true;
}

void rw_calendar_release(rw_calendar *c, uint32_t node, rw_inbox *inboxes) {
    rw_inbox *inbox = inboxes + c->slot;
    if (!inbox->items)
        return;
    /* A busy node will have arrivals again soon. If that window's inbox has memory and is due
     * already, its first packet takes no slow path. */
    uint32_t later = (c->slot + WINDOWS_TO_REUSE) & c->slot_mask;
    rw_inbox *heir = inboxes + later;
    if (inbox->count > 2 && !heir->items) {
        *heir = (rw_inbox){inbox->items, 0, inbox->capacity};
        *inbox = (rw_inbox){0};
        mark_due(c, later, node);
        return;
    }
    /* The next inbox starts at this size, or at half of it if this one was at most a quarter
     * full. */
    uint32_t size = size_class(inbox->capacity);
    c->usual_size[node] = (uint8_t)(size - (size && inbox->count <= inbox->capacity / 4));
    recycle_inbox(c, inbox);
    *inbox = (rw_inbox){0};
}

/* A heap entry has the node in its low half. Its high half is the packet's index, or 0 for a
 * wake-up. */
__attribute__((noinline)) rw_packet *rw_calendar_post_far(rw_calendar *c, uint32_t node,
                                                          rw_time at) {
    uint32_t index = rw_pool_take(&c->far_packets, sizeof(rw_packet));
    if (index && rw_heap_push(&c->far, at, (uint64_t)index << 32 | node))
        return RW_POOL_AT(&c->far_packets, rw_packet, index);
    c->out_of_memory = true;
    return &c->overflow;
}

void rw_calendar_wake(rw_calendar *c, uint32_t node, rw_time at) {
    assert(node < c->nodes && at >= c->start);
    uint64_t ahead = (uint64_t)(at - c->start);
    if (ahead < c->horizon) {
        mark_due(c, (c->slot + rw_whole_windows(c, ahead)) & c->slot_mask, node);
    } else if (at < c->far_wake[node] || c->far_wake[node] < c->start + c->width) {
        c->far_wake[node] = at;
        c->out_of_memory |= !rw_heap_push(&c->far, at, node);
    }
}

rw_time rw_calendar_next(const rw_calendar *c) {
    rw_time far = rw_heap_earliest(&c->far);
    if (!c->busy_slots)
        return far;
    uint64_t onward = c->busy_slots >> c->slot;
    uint32_t windows =
        onward ? rw_lowest_bit(onward) : c->slot_mask + 1 - c->slot + rw_lowest_bit(c->busy_slots);
    return RW_MIN(c->start + (rw_time)windows * c->width, far);
}

void rw_calendar_open(rw_calendar *c, const rw_round *round) {
    assert(round->start % c->width == 0);
    assert(rw_heap_earliest(&c->far) >= round->start); /* No event is skipped. */
    c->start = round->start;
    c->slot = (uint32_t)(c->start / c->width) & c->slot_mask;
    while (rw_heap_earliest(&c->far) < c->start + (rw_time)round->windows * c->width) {
        rw_timed next = rw_heap_pop(&c->far);
        uint32_t node = (uint32_t)next.value, index = (uint32_t)(next.value >> 32);
        if (!index) {
            rw_calendar_wake(c, node, next.at);
            continue;
        }
        const rw_packet *packet = RW_POOL_AT(&c->far_packets, rw_packet, index);
        rw_copy_packet(rw_calendar_post(c, node, next.at), packet, packet->port);
        rw_pool_give(&c->far_packets, index, sizeof *packet);
    }
}

static uint64_t nodes_of(const rw_calendar *c, rw_tiers tiers, uint32_t word) {
    return tiers == RW_ALL_TIERS   ? UINT64_MAX
           : tiers == RW_ODD_TIERS ? c->odd[word]
                                   : ~c->odd[word];
}

/* If the other tiers have yet to run this slot, its summary bits stay set, even those whose words
 * are then 0. */
uint32_t rw_calendar_list_due(rw_calendar *c, const rw_round *round, uint32_t *nodes) {
    uint64_t *first = c->due + (size_t)c->slot * c->slot_words;
    const uint64_t *last =
        c->due + (size_t)((c->slot + round->windows - 1) & c->slot_mask) * c->slot_words;
    uint32_t count = 0;
    for (uint32_t group = c->node_words; group < c->slot_words; group++) {
        for (uint64_t used = first[group] | last[group]; used; used &= used - 1) {
            uint32_t word = (group - c->node_words) * 64 + rw_lowest_bit(used);
            uint64_t due = (first[word] | last[word]) & nodes_of(c, round->tiers, word);
            if (round->windows == 1)
                first[word] ^= due;
            for (; due; due &= due - 1)
                nodes[count++] = word * 64 + rw_lowest_bit(due);
        }
        if (!round->leaves_others)
            first[group] = 0;
    }
    if (!round->leaves_others)
        c->busy_slots &= ~(1ULL << c->slot);
    return count;
}
