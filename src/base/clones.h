/* Attributes for the functions of the inner loops.
 *
 * RW_CLONED compiles a function a second time for processors with AVX2 and BMI2, and the loader
 * picks one. RW_CLONED_WIDE adds a third for AVX-512. All give the same results. GCC binds a call
 * from a clone to the callee's clone of the same kind, so a wide function's cloned callers must be
 * wide too. Sanitizer builds have no clones, since their runtime is not ready when the loader
 * picks. */
#ifndef RW_BASE_CLONES_H
#define RW_BASE_CLONES_H

#include <stdint.h> /* Defines __GLIBC__. */

/* Inlined into each caller, where constant arguments remove branches. */
#define RW_HOT static inline __attribute__((always_inline))

#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(__clang__) && \
    !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define RW_CLONED __attribute__((noinline, hot, target_clones("arch=x86-64-v3", "default")))
#define RW_CLONED_WIDE \
    __attribute__((noinline, hot, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define RW_CLONED_WIDE __attribute__((noinline))
#define RW_CLONED __attribute__((noinline))
#endif

#endif
