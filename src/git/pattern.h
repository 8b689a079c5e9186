/* git's path patterns, as in gitignore(5) and includeIf. */
#pragma once

#include <stdbool.h>

/* "**" as a whole part stands for any number of parts, or for at least one if it is the last. No
 * other wildcard crosses a slash. `flags` may have FNM_CASEFOLD. */
bool git_pattern_matches(const char *pattern, const char *text, int flags);
