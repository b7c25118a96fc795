/* A comparison sort spends most of its time on branches that the processor cannot predict. So up to
 * RW_MOST_RANKED packets are sorted by rank: a packet's place is the number of keys below its own,
 * which vector instructions count without a branch. A larger inbox is first cut into buckets. */
#include "engine/packet/core/arrivals.h"

#include <stdlib.h>

#include "base/clones.h"
#include "base/numbers.h"

enum { FEW = 4, LANES = 32, USUAL_BUCKET = 22, SHORT_KEY_BITS = 31, PACKETS_AHEAD = 64 };

/* Every step of the hash is invertible, so packets that arrive at one time on different ports never
 * have equal keys. */
RW_HOT uint32_t tie_of(uint32_t offset, uint32_t port, uint32_t salt) {
    uint32_t tie = (port + offset * 0x85ebca6bU + salt) * 0x9e3779b1U;
    return (tie ^ tie >> 15) * 0xc2b2ae35U;
}

RW_HOT rw_arrival arrival_of(const rw_packet *packet, uint32_t salt) {
    return (rw_arrival){
        {(uint64_t)packet->offset << 32 | tie_of(packet->offset, packet->port, salt)}, packet};
}

RW_HOT void insertion_sort(rw_arrival *items, uint32_t count) {
    for (uint32_t i = 1; i < count; i++) {
        if (items[i - 1].key < items[i].key)
            continue;
        rw_arrival held = items[i];
        uint32_t at = i;
        for (; at && items[at - 1].key > held.key; at--)
            items[at] = items[at - 1];
        items[at] = held;
    }
}

/* A bottom-up merge sort of `from` into `sorted`. It overwrites `from`. */
static void merge_sort(rw_arrival *from, rw_arrival *sorted, size_t count) {
    rw_arrival *to = sorted;
    for (size_t run = 1; run < count; run *= 2) {
        for (size_t start = 0; start < count; start += 2 * run) {
            size_t middle = RW_MIN(start + run, count), end = RW_MIN(start + 2 * run, count);
            size_t left = start, right = middle, out = start;
            while (left < middle && right < end) {
                bool takes_right = from[right].key < from[left].key;
                to[out++] = from[takes_right ? right : left];
                right += takes_right;
                left += !takes_right;
            }
            for (left = left < middle ? left : right; out < end;)
                to[out++] = from[left++];
        }
        rw_arrival *swapped = from;
        from = to;
        to = swapped;
    }
    if (from != sorted)
        memcpy(sorted, from, count * sizeof *sorted);
}

/* Short keys are the leading bits of full ones, so that more fit a vector. Loops over them run on
 * to a multiple of LANES, where the entries are stale and their ranks unused. */
RW_HOT void find_ranks(rw_ranking *r, uint32_t count) {
    for (uint32_t first = 0; first < count; first += LANES) {
        uint32_t below[LANES] = {0};
        const int32_t *own = r->keys + first;
#pragma GCC unroll 2
        for (const int32_t *key = r->keys; key < r->keys + count; key++)
#pragma GCC unroll 4
            for (int lane = 0; lane < LANES; lane++)
                below[lane] += *key < own[lane];
        memcpy(r->ranks + first, below, sizeof below);
    }
}

/* Two equal short keys get one rank, which makes the sum too small. Ranking has then failed. */
RW_HOT bool are_distinct(size_t sum_of_ranks, size_t count) {
    return sum_of_ranks == count * (count - 1) / 2;
}

RW_HOT bool rank_inbox(rw_ranking *r, const rw_inbox *inbox, rw_arrival *out, uint32_t width,
                       uint32_t salt) {
    const rw_packet *packets = inbox->items;
    uint32_t count = inbox->count, tie_bits = SHORT_KEY_BITS - 1 - rw_log2(width);
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i++)
        memcpy(&r->origins[i], &packets[i], sizeof r->origins[i]);
    for (size_t first = 0; first < count; first += LANES)
        for (size_t i = first; i < first + LANES; i++) {
            uint32_t offset = r->origins[i].offset, tie = tie_of(offset, r->origins[i].port, salt);
            r->keys[i] = (int32_t)(offset << tie_bits | tie >> (32 - tie_bits));
        }
    find_ranks(r, count);
    size_t sum = 0;
#pragma GCC unroll 2
    for (size_t i = 0; i < count; sum += r->ranks[i++])
        out[r->ranks[i]].packet = &packets[i];
    return are_distinct(sum, count);
}

RW_HOT bool rank_bucket(rw_ranking *r, const rw_arrival *items, rw_arrival *out, uint32_t count) {
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing |= items[i].key ^ items[0].key;
    uint32_t shift = rw_log2(differing >> (SHORT_KEY_BITS - 1) | 1);
    for (size_t i = 0; i < count; i++)
        r->keys[i] = (int32_t)(items[i].key >> shift & INT32_MAX);
    find_ranks(r, count);
    size_t sum = 0;
    for (size_t i = 0; i < count; sum += r->ranks[i++])
        out[r->ranks[i]].packet = items[i].packet;
    return are_distinct(sum, count);
}

/* A counting sort on the packets' times, and then a sort of each bucket. Senders in lockstep can
 * crowd one bucket past RW_MOST_RANKED. */
RW_HOT void bucket_sort(rw_sorter *sorter, const rw_inbox *inbox, rw_arrival *out, uint32_t width,
                        uint32_t salt) {
    uint32_t count = inbox->count, buckets = count / USUAL_BUCKET + 1;
    uint32_t *ends = sorter->buckets.items;
    uint64_t scale = ((uint64_t)buckets << 32) / width;
    const rw_packet *first = inbox->items, *end = first + count;
    rw_arrival *rough = out + count;
    memset(ends, 0, buckets * sizeof *ends);
    for (const rw_packet *packet = first; packet < end; packet++) {
        rw_prefetch(packet + PACKETS_AHEAD, 1);
        ends[packet->offset * scale >> 32]++;
    }
    for (uint32_t b = 0, total = 0; b < buckets; b++) {
        uint32_t size = ends[b];
        ends[b] = total;
        total += size;
    }
    for (const rw_packet *packet = first; packet < end; packet++) {
        rw_arrival arrival = arrival_of(packet, salt);
        rough[ends[packet->offset * scale >> 32]++] = arrival;
    }
    for (uint32_t b = 0, start = 0; b < buckets; start = ends[b++]) {
        uint32_t size = ends[b] - start;
        if (size && (size > RW_MOST_RANKED ||
                     !rank_bucket(&sorter->ranking, rough + start, out + start, size)))
            merge_sort(rough + start, out + start, size);
    }
}

static RW_CLONED_WIDE void sort_many(rw_sorter *sorter, const rw_inbox *inbox, rw_arrival *out,
                                     uint32_t width, uint32_t salt) {
    if (inbox->count > RW_MOST_RANKED || !rank_inbox(&sorter->ranking, inbox, out, width, salt))
        bucket_sort(sorter, inbox, out, width, salt);
}

static __attribute__((noinline)) bool reserve(rw_sorter *sorter, size_t room) {
    return RW_RESERVE(sorter->buckets, room) && RW_RESERVE(sorter->arrivals, room);
}

rw_arrival *rw_sort_arrivals(rw_sorter *sorter, const rw_inbox *inbox, uint32_t width,
                             uint32_t salt) {
    uint32_t count = inbox->count;
    size_t room = sorter->arrivals.count + 2 * (size_t)count + 1;
    if (sorter->arrivals.capacity < room && !reserve(sorter, room))
        return NULL;
    rw_arrival *out = sorter->arrivals.items + sorter->arrivals.count;
    sorter->arrivals.count += count;
    const rw_packet *packet = inbox->items;
    if (count <= 1) {
        out->packet = packet;
        return out;
    }
    /* Packets that came over one cable are in order already. */
    if (packet->port == packet[count - 1].port) {
        uint32_t ordered = 0;
        for (int64_t last = -1; ordered < count && packet->offset > last; last = packet++->offset)
            out[ordered++].packet = packet;
        if (ordered == count)
            return out;
    }
    if (count > FEW) {
        sort_many(sorter, inbox, out, width, salt);
        return out;
    }
    for (uint32_t i = 0; i < count; i++)
        out[i] = arrival_of(&inbox->items[i], salt);
    insertion_sort(out, count);
    return out;
}

void rw_sorter_free(rw_sorter *sorter) {
    free(sorter->arrivals.items);
    free(sorter->buckets.items);
}
