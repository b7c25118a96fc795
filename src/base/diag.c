#include "base/diag.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The length of the UTF-8 character at `text`, or 0 if there is none. */
static size_t decode(const char *text, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)text;
    *code = at[0];
    if (at[0] < 0x80)
        return 1;
    if (at[0] < 0xc0 || at[0] > 0xf4)
        return 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3fU);
    }
    if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code < 0xe000))
        return 0;
    return length;
}

bool rw_is_utf8(const char *text) {
    uint32_t code = 0;
    for (size_t length; *text && (length = decode(text, &code));)
        text += length;
    return !*text;
}

void rw_make_printable(char *text) {
    while (*text) {
        uint32_t code = 0;
        size_t length = decode(text, &code);
        if (length && code >= ' ' && (code < 0x7f || code >= 0xa0))
            text += length;
        else
            *text++ = '?';
    }
}

__attribute__((format(printf, 3, 0))) static void
append_list(char *text, size_t size, const char *format, va_list arguments) {
    size_t used = strlen(text);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): every caller has started the list. */
    (void)vsnprintf(text + used, size - used, format, arguments);
}

void rw_append(char *text, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_list(text, size, format, arguments);
    va_end(arguments);
}

__attribute__((format(printf, 3, 0))) static void compose(char *message, rw_where where,
                                                          const char *format, va_list arguments) {
    message[0] = '\0';
    if (where.file && where.line)
        rw_append(message, RW_MESSAGE_BYTES, "%.500s:%u: ", where.file, where.line);
    else if (where.file)
        rw_append(message, RW_MESSAGE_BYTES, "%.500s: ", where.file);
    append_list(message, RW_MESSAGE_BYTES, format, arguments);
    rw_make_printable(message);
}

void rw_set_error(rw_diag *diag, rw_where where, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(diag->error, where, format, arguments);
    va_end(arguments);
}

void rw_warn(rw_diag *diag, rw_where where, const char *format, ...) {
    if (diag->warning_count == RW_MAX_WARNINGS)
        return;
    char *message = diag->warnings[diag->warning_count++];
    if (diag->warning_count == RW_MAX_WARNINGS) {
        (void)snprintf(message, RW_MESSAGE_BYTES, "further warnings are left out");
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    compose(message, where, format, arguments);
    va_end(arguments);
}

void rw_drop_repeated_warnings(rw_diag *diag, size_t from) {
    size_t kept = from;
    for (size_t i = from; i < diag->warning_count; i++) {
        size_t same = 0;
        while (same < kept && strcmp(diag->warnings[same], diag->warnings[i]) != 0)
            same++;
        if (same == kept)
            memmove(diag->warnings[kept++], diag->warnings[i], RW_MESSAGE_BYTES);
    }
    diag->warning_count = kept;
}
