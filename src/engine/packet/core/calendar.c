#include "engine/packet/core/calendar.h"

#include <assert.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/vector.h"

static void move_to(rw_calendar *c, const rw_round *round) {
    c->start = round->start;
    c->from = round->from;
    c->until = round->until;
    c->next_start = c->start + c->lookahead;
    c->slot = (uint32_t)(c->start / c->lookahead) & c->slot_mask;
    c->inbox = c->slot >> c->stagger;
    c->next_inbox = ((c->slot + 1) & c->slot_mask) >> c->stagger;
}

bool rw_calendar_init(rw_calendar *c, uint32_t nodes, uint32_t lookahead, bool is_staggered,
                      uint32_t inboxes) {
    uint32_t slots = inboxes << is_staggered, width = lookahead << is_staggered;
    assert(lookahead > 0 && lookahead <= RW_MAX_LOOKAHEAD);
    assert(inboxes >= 4 && slots <= RW_MAX_SLOTS && !(inboxes & (inboxes - 1)));
    uint32_t node_words = (uint32_t)rw_divide_up(nodes, 64);
    uint32_t slot_words = node_words + (uint32_t)rw_divide_up(node_words, 64);
    *c = (rw_calendar){.horizon = (uint64_t)(inboxes - 1) * width,
                       .per_width = (1ULL << RW_RECIPROCAL_BITS) / width + 1,
                       .width = width,
                       .lookahead = lookahead,
                       .stagger = is_staggered,
                       .slot_mask = slots - 1,
                       .inbox_mask = inboxes - 1,
                       .inbox_bits = rw_lowest_bit(inboxes),
                       .nodes = nodes,
                       .inbox_memory =
                           RW_NEW(char, (size_t)inboxes *nodes * sizeof(rw_inbox) + RW_CACHE_LINE),
                       .due = RW_NEW(uint64_t, (size_t)slots * slot_words),
                       .node_words = node_words,
                       .slot_words = slot_words,
                       .usual_size = RW_NEW(uint8_t, nodes),
                       .far_wake = RW_NEW(rw_time, nodes)};
    move_to(c, &(rw_round){0});
    if (c->inbox_memory)
        c->inboxes = (rw_inbox *)(c->inbox_memory + -(uintptr_t)c->inbox_memory % RW_CACHE_LINE);
    return c->inboxes && c->due && c->usual_size && c->far_wake;
}

void rw_calendar_free(rw_calendar *c) {
    for (size_t i = 0; c->inboxes && i < (size_t)c->nodes << c->inbox_bits; i++)
        free(c->inboxes[i].items);
    for (rw_spare_inboxes *spare = c->spare; spare < c->spare + RW_INBOX_SIZES; spare++) {
        for (size_t i = 0; i < spare->stack.count; i++)
            free(spare->stack.items[i]);
        free(spare->stack.items);
    }
    free(c->inbox_memory);
    free(c->due);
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
    return rw_lowest_bit(capacity / RW_SMALLEST_INBOX);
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
    return aligned_alloc(RW_CACHE_LINE, sizeof(rw_packet) * RW_SMALLEST_INBOX << size);
}

static __attribute__((noinline)) bool grow(rw_calendar *c, rw_inbox *inbox, uint32_t node) {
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
    inbox->capacity = (uint32_t)RW_SMALLEST_INBOX << size;
    return true;
}

/* In a lightly loaded fabric most packets find their inbox empty, so that case is kept short. */
__attribute__((noinline)) bool rw_calendar_grow(rw_calendar *c, rw_inbox *inbox) {
    size_t place = (size_t)(inbox - c->inboxes);
    uint32_t node = (uint32_t)(place >> c->inbox_bits), index = (uint32_t)place & c->inbox_mask;
    mark_due(c, index << c->stagger | (~c->slot & c->stagger), node);
    uint32_t size = c->usual_size[node];
    rw_spare_inboxes *spare = &c->spare[size];
    if (inbox->items || !spare->stack.count)
        return grow(c, inbox, node);
    rw_packet *items = spare->stack.items[--spare->stack.count];
    rw_prefetch(items, 2 * sizeof *items);
    *inbox = (rw_inbox){items, 0, (uint32_t)RW_SMALLEST_INBOX << size};
    return true;
}

void rw_calendar_release(rw_calendar *c, uint32_t node, rw_inbox *inbox) {
    if (!inbox->items)
        return;
    /* A busy node will have arrivals again soon. If the first window that has no inbox yet gets
     * this memory and is due already, its first packet takes no slow path. */
    uint32_t later = (c->slot + 3 + c->stagger) & c->slot_mask;
    rw_inbox *heir = inbox - c->inbox + (later >> c->stagger);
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

rw_time rw_calendar_window_of(const rw_calendar *c, rw_time at) {
    assert(at >= c->next_start);
    return at - (at - c->next_start) % c->width;
}

/* A heap entry has the node in its low half. Its high half is the packet's index, or 0 for a
 * wake-up. */
__attribute__((noinline)) rw_packet *rw_calendar_post_far(rw_calendar *c, uint32_t node,
                                                          rw_time at) {
    uint32_t index = rw_pool_take(&c->far_packets, sizeof(rw_packet));
    rw_time window = rw_calendar_window_of(c, at);
    if (!index || !rw_heap_push(&c->far, window, (uint64_t)index << 32 | node)) {
        c->out_of_memory = true;
        return &c->overflow;
    }
    rw_packet *packet = RW_POOL_AT(&c->far_packets, rw_packet, index);
    packet->offset = (uint32_t)(at - window);
    return packet;
}

void rw_calendar_wake(rw_calendar *c, uint32_t node, rw_time at) {
    assert(node < c->nodes && at >= c->start);
    uint64_t ahead = (uint64_t)(at - c->start);
    if (ahead < c->horizon) {
        mark_due(c, (c->slot + (rw_whole_windows(c, ahead) << c->stagger)) & c->slot_mask, node);
    } else if (at < c->far_wake[node] || c->far_wake[node] <= c->start) {
        c->far_wake[node] = at - (rw_time)(ahead % c->width);
        c->out_of_memory |= !rw_heap_push(&c->far, c->far_wake[node], node);
    }
}

void rw_calendar_wake_host(rw_calendar *c, uint32_t node, rw_time at) {
    rw_time window = at - at % c->width;
    assert(node < c->nodes && window >= c->start);
    c->out_of_memory |= !rw_heap_push(&c->far, window, node);
}

rw_time rw_calendar_next(const rw_calendar *c) {
    rw_time far = rw_heap_earliest(&c->far);
    if (!c->busy_slots)
        return far;
    uint64_t onward = c->busy_slots >> c->slot;
    uint32_t slots =
        onward ? rw_lowest_bit(onward) : c->slot_mask + 1 - c->slot + rw_lowest_bit(c->busy_slots);
    return RW_MIN(c->start + (rw_time)slots * c->lookahead, far);
}

void rw_calendar_open(rw_calendar *c, const rw_round *round) {
    assert(round->start % c->lookahead == 0);
    assert(rw_calendar_next(c) >= round->start); /* No event is skipped. */
    move_to(c, round);
    while (rw_heap_earliest(&c->far) == c->start) {
        uint64_t event = rw_heap_pop(&c->far).value;
        uint32_t node = (uint32_t)event, index = (uint32_t)(event >> 32);
        rw_inbox *inbox = rw_calendar_inbox(c, node);
        mark_due(c, c->slot, node);
        if (!index)
            continue;
        if (inbox->count < inbox->capacity || grow(c, inbox, node))
            inbox->items[inbox->count++] = *RW_POOL_AT(&c->far_packets, rw_packet, index);
        rw_pool_give(&c->far_packets, index, sizeof(rw_packet));
    }
}

uint32_t rw_calendar_list_due(rw_calendar *c, uint32_t *nodes) {
    uint64_t *words = c->due + (size_t)c->slot * c->slot_words;
    uint32_t count = 0;
    for (uint32_t group = c->node_words; group < c->slot_words; words[group++] = 0)
        for (uint64_t used = words[group]; used; used &= used - 1) {
            uint32_t word = (group - c->node_words) * 64 + rw_lowest_bit(used);
            for (uint64_t due = words[word]; due; due &= due - 1)
                nodes[count++] = word * 64 + rw_lowest_bit(due);
            words[word] = 0;
        }
    c->busy_slots &= ~(1ULL << c->slot);
    return count;
}
