/* Environment variables, as the live library reads them. */
#ifndef RW_LIVE_ENVIRONMENT_H
#define RW_LIVE_ENVIRONMENT_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* NULL if `name` is NULL, or the variable is unset or empty. */
static inline const char *rw_variable(const char *name) {
    const char *value = name ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

static inline bool rw_variable_is(const char *name, const char *wanted) {
    const char *value = rw_variable(name);
    return value && wanted && strcmp(value, wanted) == 0;
}

#endif
