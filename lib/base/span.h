/* Pieces of text that people have typed. Usable anywhere. */
#pragma once

#include "platform/range.h"

struct span {
    const char *start, *end;
};

static inline size_t span_length(struct span span) {
    return (size_t)(span.end - span.start);
}

/* The arguments for %.*s; a long text is cut so that the rest of a message still fits. */
#define QUOTED(span) (int)min_size(span_length(span), 60), (span).start

struct span span_of(const char *string);

/* Takes off white space, and then one pair of quotes. */
struct span span_trim(struct span span);

/* Returns what comes before the first of the separators, and leaves in *rest what comes after. */
struct span span_cut(struct span *rest, const char *separators);

/* Both ignore letter case, and take - for _. A pattern's * stands for any text, and ? for a byte.
 */
bool span_is(struct span span, const char *name);
bool span_matches(struct span pattern, const char *name);
