/* What is usual for one command in one workspace. It is stored as lines of text, so that a run adds
 * to it with one write, and a change to an exported one can be reviewed:
 *
 *   berm baseline 1
 *   workspace /home/me/shop
 *   command npm run lint          starts a baseline; an export holds several
 *   folder packages/a             where it ran, if not at the workspace's top
 *   program /usr/bin/node         facts
 *   destination registry.test:443
 *   lookup registry.test
 *   run MEMORY TEMPORARY MS       a run that was not unusual
 *   most memory 1048576           learnt or accepted, so never unusual again
 *
 * A value has its control characters and backslashes spelled \xNN, and is compared like that. */
#pragma once

#include <stdint.h>

#include "audit/table.h"
#include "base/buf.h"
#include "base/str.h"
#include "catalog/places.h"

#define BASELINE_HEADER "berm baseline 1\n"

enum {
    LEARNING_RUNS = 3,
    RECENT_RUNS = 20,
    BASELINE_FACTS_MAX = 20000,
    BASELINE_FILE_MAX = 64 << 20,
};

enum measure {
    MEASURE_MEMORY,
    MEASURE_TEMPORARY,
    MEASURE_TIME,
    MEASURES
};
extern const char *const measure_names[MEASURES];

struct baseline {
    const char *workspace, *command, *folder; /* as spelled in the file */
    struct table facts;                       /* whole lines: "program /usr/bin/node" */
    size_t runs;
    uint64_t recent[RECENT_RUNS][MEASURES]; /* a ring */
    uint64_t most[MEASURES];
};
typedef VEC(struct baseline) baselines;

void add_spelled(struct buf *out, const char *value);
const char *spelled(const char *value);

/* Appends the baselines in `text`. A damaged line is reported, with `name`, and passed over.
 * Returns how many there were, or -EPROTO if this is no baseline of this version. */
int baselines_parse(const char *name, const struct buf *text, baselines *list);
/* Reads an export, which a person may have edited. Calls fail(). */
int baselines_import(const char *path, baselines *list);
/* Writes one, of those that are ready. */
void baselines_export(const baselines *list, struct buf *out);
/* The one for the same command and folder, or NULL. */
struct baseline *baselines_find(const baselines *list, const struct baseline *like);
void baselines_free(baselines *list);
/* Takes in one line, without its line feed. False if it is damaged. */
bool baseline_take(struct baseline *baseline, const char *line);
/* The lines that say whose baseline it is; and the lines after those. */
void baseline_print_heading(const struct baseline *baseline, struct buf *out);
void baseline_print_body(const struct baseline *baseline, struct buf *out);

static inline bool baseline_is_ready(const struct baseline *baseline) {
    return baseline->runs >= LEARNING_RUNS;
}
/* The median of the recent runs. */
uint64_t baseline_usual(const struct baseline *baseline, enum measure measure);
/* More than this is unusual. */
uint64_t baseline_bound(const struct baseline *baseline, enum measure measure);

const char *baselines_folder(const struct places *places);
/* These three find the stored baseline by the `workspace`, `command` and `folder` of `baseline`. */
const char *baseline_path(const struct places *places, const struct baseline *baseline);
/* Fills in the rest, and mends or shortens the file if it needs that. Returns the file, for
 * baseline_append, or a negative errno. */
int baseline_open(const struct places *places, struct baseline *baseline);
int baseline_append(const struct places *places, const struct baseline *baseline, int fd,
                    const struct buf *lines);
