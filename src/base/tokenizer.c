#include "base/tokenizer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text_file.h"

rw_status rw_tokenizer_open(rw_tokenizer *reader, const char *path, rw_where named_at,
                            rw_diag *diag) {
    *reader = (rw_tokenizer){.where = {path, 1}, .diag = diag};
    RW_TRY(rw_read_text_file(path, named_at, RW_MAX_DATA_FILE_BYTES, &reader->text, diag));
    reader->at = reader->text;
    return RW_OK;
}

void rw_tokenizer_close(rw_tokenizer *reader) {
    free(reader->text);
    reader->text = NULL;
}

/* The bytes of the blank at `at`. Text pasted from a web page has no-break spaces. */
static size_t blank_length(const char *at) {
    if (*at == ' ' || *at == '\t' || *at == '\f' || *at == '\v')
        return 1;
    return at[0] == '\xc2' && at[1] == '\xa0' ? 2 : 0;
}

/* A quick test that passes digits, letters and most else that can neither end a word nor be blank.
 */
static bool is_ordinary(char c) {
    return (signed char)c > '-';
}

static inline const char *skip_blanks(const char *at) {
    at += *at == ' ';
    if (is_ordinary(*at))
        return at;
    while (blank_length(at))
        at += blank_length(at);
    return *at == '#' ? at + strcspn(at, "\n") : at;
}

static bool is_arrow(const char *at) {
    return at[0] == '-' && at[1] == '>';
}

/* Most words are short and ordinary, and a space or the line's end follows them. */
static inline bool take_plain_word(rw_tokenizer *reader) {
    const char *restrict start = reader->at + (*reader->at == ' ');
    size_t length = 0;
    for (char c; length < sizeof reader->word - 1 && is_ordinary(c = start[length]); length++)
        reader->word[length] = c;
    if (!length || (start[length] != ' ' && start[length] != '\n'))
        return false;
    reader->word[length] = '\0';
    reader->at = start + length;
    return true;
}

bool rw_tokenizer_next(rw_tokenizer *reader) {
    if (take_plain_word(reader))
        return true;
    const char *start = skip_blanks(reader->at), *end = start;
    if (is_arrow(start))
        end += 2;
    else
        while (is_ordinary(*end) ||
               (*end && *end != '\n' && *end != '#' && !blank_length(end) && !is_arrow(end)))
            end++;
    reader->at = end;
    size_t length = (size_t)(end - start);
    if (length < sizeof reader->word) {
        memcpy(reader->word, start, length);
        reader->word[length] = '\0';
    } else { /* The dots keep a cut word from passing as a number or a keyword. */
        memcpy(reader->word, start, sizeof reader->word);
        memcpy(reader->word + sizeof reader->word - sizeof "...", "...", sizeof "...");
    }
    return length > 0;
}

bool rw_tokenizer_seek(rw_tokenizer *reader) {
    const char *at = skip_blanks(reader->at);
    uint32_t line = reader->where.line;
    for (; *at == '\n'; line++)
        at = skip_blanks(at + 1);
    if (!*at)
        return false;
    reader->at = at;
    reader->where.line = line;
    return true;
}

bool rw_tokenizer_seek_any(rw_tokenizer *reader, const char *characters) {
    const char *found = strpbrk(reader->at, characters);
    for (const char *end;
         found && (end = memchr(reader->at, '\n', (size_t)(found - reader->at)));) {
        reader->at = end + 1;
        reader->where.line++;
    }
    return found != NULL;
}

uint32_t rw_tokenizer_skip_line(rw_tokenizer *reader) {
    uint32_t count = 0;
    while (rw_tokenizer_next(reader))
        count++;
    return count;
}

bool rw_tokenizer_is(const rw_tokenizer *reader, const char *keyword) {
    enum { CASE_BIT = 'a' - 'A' };
    const char *word = reader->word; /* Most words match exactly, or differ in more than case. */
    for (; *word == *keyword; word++, keyword++)
        if (!*word)
            return true;
    return (*word ^ *keyword) == CASE_BIT && strcasecmp(word, keyword) == 0;
}

bool rw_tokenizer_next_is_number(const rw_tokenizer *reader) {
    return isdigit((unsigned char)*skip_blanks(reader->at)) != 0;
}

rw_status rw_check_range(const char *what, rw_unit unit, uint64_t value, uint64_t least,
                         uint64_t most, rw_where where, rw_diag *diag) {
    if (value >= least && value <= most)
        return RW_OK;
    return rw_fail_at(diag, where, "%s is %s; it must be from %s to %s", what,
                      rw_spell_exact(value, unit).text, rw_spell_exact(least, unit).text,
                      rw_spell_exact(most, unit).text);
}

static rw_status need_word(rw_tokenizer *reader, const char *what) {
    if (!rw_tokenizer_next(reader))
        return rw_fail_at(reader->diag, reader->where, "%s is missing; add its value", what);
    return RW_OK;
}

static rw_status check_word(const rw_tokenizer *reader, const char *what, const char *problem) {
    if (problem)
        return rw_fail_at(reader->diag, reader->where, "%s: '%s' %s", what, reader->word, problem);
    return RW_OK;
}

void rw_tokenizer_join_unit(rw_tokenizer *reader, rw_unit unit) {
    rw_tokenizer ahead = *reader;
    char joined[RW_MAX_WORD_BYTES];
    uint64_t value = 0;
    if (!rw_tokenizer_next(&ahead) || !isalpha((unsigned char)ahead.word[0]) ||
        strlen(reader->word) + strlen(ahead.word) >= sizeof joined)
        return;
    stpcpy(stpcpy(joined, reader->word), ahead.word);
    if (rw_parse_quantity(joined, unit, &value))
        return;
    reader->at = ahead.at;
    memcpy(reader->word, joined, sizeof joined);
}

rw_status rw_tokenizer_quantity(rw_tokenizer *reader, const char *what, rw_unit unit,
                                uint64_t least, uint64_t most, uint64_t *value) {
    RW_TRY(need_word(reader, what));
    if (unit != RW_COUNT)
        rw_tokenizer_join_unit(reader, unit);
    RW_TRY(check_word(reader, what, rw_parse_quantity(reader->word, unit, value)));
    return rw_check_range(what, unit, *value, least, most, reader->where, reader->diag);
}

rw_status rw_tokenizer_count(rw_tokenizer *reader, const char *what, uint32_t least, uint32_t most,
                             uint32_t *value) {
    uint64_t wide = 0;
    RW_TRY(rw_tokenizer_quantity(reader, what, RW_COUNT, least, most, &wide));
    *value = (uint32_t)wide;
    return RW_OK;
}

rw_status rw_tokenizer_time(rw_tokenizer *reader, const char *what, rw_time bare, rw_time least,
                            rw_time most, rw_time *value) {
    RW_TRY(need_word(reader, what));
    rw_tokenizer_join_unit(reader, RW_TIME);
    RW_TRY(check_word(reader, what, rw_parse_time_in(reader->word, bare, value)));
    return rw_check_range(what, RW_TIME, (uint64_t)*value, (uint64_t)least, (uint64_t)most,
                          reader->where, reader->diag);
}

rw_status rw_tokenizer_real(rw_tokenizer *reader, const char *what, double most, double *value) {
    RW_TRY(need_word(reader, what));
    RW_TRY(check_word(reader, what,
                      (most == 1 ? rw_parse_share : rw_parse_real)(reader->word, value)));
    if (*value > most)
        return rw_fail_at(reader->diag, reader->where, "%s is %s; it must be from 0 to %g", what,
                          reader->word, most);
    return RW_OK;
}

rw_status rw_tokenizer_end_line(rw_tokenizer *reader) {
    if (rw_tokenizer_next(reader))
        return rw_fail_at(reader->diag, reader->where,
                          "unexpected '%s' at the end of the line; begin a comment with #",
                          reader->word);
    return RW_OK;
}
