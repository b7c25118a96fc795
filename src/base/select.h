/* A choice that the processor cannot predict, made with a conditional move. Both values are
 * computed first, which keeps the compiler from turning the choice back into a branch. */
#ifndef RW_BASE_SELECT_H
#define RW_BASE_SELECT_H

#include <stdbool.h>
#include <stdint.h>

static inline uint32_t rw_select(bool condition, uint32_t if_true, uint32_t if_false) {
    __asm__("" : "+r"(if_true), "+r"(if_false));
    uint32_t chosen = __builtin_expect_with_probability(condition, 1, 0.5) ? if_true : if_false;
    __asm__("" : "+r"(chosen));
    return chosen;
}

static inline uint64_t rw_select_word(bool condition, uint64_t if_true, uint64_t if_false) {
    __asm__("" : "+r"(if_true), "+r"(if_false));
    uint64_t chosen = __builtin_expect_with_probability(condition, 1, 0.5) ? if_true : if_false;
    __asm__("" : "+r"(chosen));
    return chosen;
}

#endif
