#include "git/pattern.h"

#include <fnmatch.h>
#include <string.h>

#include "base/mem.h"

/* Turns each slash into a NUL, and returns the place after the last part. */
static const char *cut_into_parts(char *text) {
    const char *end = text + strlen(text) + 1;
    while (strsep(&text, "/"))
        continue;
    return end;
}

static const char *next_part(const char *part) {
    return part + strlen(part) + 1;
}

static bool is_any_parts(const char *part) {
    size_t stars = strspn(part, "*");
    return stars >= 2 && !part[stars];
}

/* After a mismatch only the latest "**" takes one part more, so no pattern can make this slow. */
bool git_pattern_matches(const char *pattern, const char *text, int flags) {
    AUTO_FREE char *pattern_parts = xstrdup(pattern);
    AUTO_FREE char *text_parts = xstrdup(text);
    const char *pattern_end = cut_into_parts(pattern_parts);
    const char *text_end = cut_into_parts(text_parts);
    const char *wanted = pattern_parts, *after_stars = NULL, *resume = NULL;
    for (const char *given = text_parts; given < text_end;) {
        if (wanted < pattern_end && is_any_parts(wanted)) {
            wanted = after_stars = next_part(wanted);
            resume = given;
            if (wanted == pattern_end)
                return true;
        } else if (wanted < pattern_end && fnmatch(wanted, given, flags) == 0) {
            wanted = next_part(wanted);
            given = next_part(given);
        } else if (after_stars) {
            wanted = after_stars;
            given = resume = next_part(resume);
        } else {
            return false;
        }
    }
    return wanted == pattern_end;
}
