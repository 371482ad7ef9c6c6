#include "lib/base/span.h"

#include <string.h>

struct span span_of(const char *string) {
    return (struct span){string, strchr(string, '\0')};
}

struct span span_trim(struct span span) {
    static const char no_break_space[] = "\xc2\xa0", byte_order_mark[] = "\xef\xbb\xbf";
    for (size_t before = SIZE_MAX; span_length(span) && span_length(span) < before;) {
        before = span_length(span);
        if ((unsigned char)*span.start <= ' ')
            span.start++;
        else if ((unsigned char)span.end[-1] <= ' ')
            span.end--;
        else if (before >= 2 && !memcmp(span.start, no_break_space, 2))
            span.start += 2;
        else if (before >= 2 && !memcmp(span.end - 2, no_break_space, 2))
            span.end -= 2;
        else if (before >= 3 && !memcmp(span.start, byte_order_mark, 3))
            span.start += 3;
    }
    if (span_length(span) >= 2 && strchr("'\"", *span.start) && span.end[-1] == *span.start)
        return (struct span){span.start + 1, span.end - 1};
    return span;
}

struct span span_cut(struct span *rest, const char *separators) {
    struct span first = {rest->start, rest->start};
    while (first.end < rest->end && !(*first.end && strchr(separators, *first.end)))
        first.end++;
    rest->start = first.end + (first.end < rest->end);
    return first;
}

static int fold(int character) {
    if (character >= 'A' && character <= 'Z')
        return character - 'A' + 'a';
    return character == '-' ? '_' : character;
}

bool span_is(struct span span, const char *name) {
    for (; span.start < span.end; span.start++, name++)
        if (!*name || fold(*span.start) != fold(*name))
            return false;
    return *name == '\0';
}

/* After a mismatch, the last star takes one more byte. */
bool span_matches(struct span pattern, const char *name) {
    const char *after_star = NULL, *resume = NULL;
    for (const char *at = pattern.start; at < pattern.end || *name;) {
        if (at < pattern.end && *at == '*') {
            after_star = ++at;
            resume = name;
        } else if (at < pattern.end && *name && (*at == '?' || fold(*at) == fold(*name))) {
            at++, name++;
        } else if (after_star && *resume) {
            at = after_star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return true;
}
