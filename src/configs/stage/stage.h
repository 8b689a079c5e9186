/* `berm stage`: the workspace and its configs as one self-contained folder. */
#pragma once

#include "base/str.h"
#include "configs/project.h"

struct stage_request {
    const char *destination; /* absolute; missing or empty */
    const char *workspace;
    const struct places *places;
    const struct projection *projection; /* made with no secret granted */
    strings hidden;                      /* absolute paths to leave out */
    /* Workspace files whose secrets are taken out: written in place of the originals. */
    const struct projected *redacted;
    size_t redacted_count;
    strings granted; /* optional: workspace files that --read shows as they are, such as .env */
};

/* Says what it wrote, and names each executable config that it cannot make safe. Calls fail(). */
int stage_workspace(const struct stage_request *request);
