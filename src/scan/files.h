/* Opens what the user named, and what those files name in turn. */
#pragma once

#include "document/parse.h"
#include "scan/reading.h"

enum {
    REFERENCE_DEPTH_MAX = 16,
    REFERENCED_FILES_MAX = 500, /* for one scanned file */
};

struct source {
    const char *shown; /* as the user would spell it */
    const char *path;  /* absolute and clean, with links left in */
};

/* Reads and decodes a file, or stdin for "-". Only a file that the user named may be a pipe, and
 * lie anywhere. Reports what goes wrong. */
bool source_read(struct scan *scan, const struct source *source, bool named, struct buf *text);
/* Gives the file that comes next its share of work. */
void source_begin(struct scan *scan, size_t size);

struct source source_named(const struct scan *scan, const char *shown);
/* `path`, which starts from the absolute `folder`, spelt in the manner of `from`. */
struct source source_at(const struct source *from, const char *folder, const char *path);
struct source source_beside(const struct source *from, const char *path);
bool source_exists(const struct source *source);

/* Lets files refer to what lies in the project of this file or folder. */
void scan_add_root(struct scan *scan, const char *path, bool is_folder);
/* The git work tree around `folder`, or else `folder`. */
const char *project_of(const struct scan *scan, const char *folder);
bool scan_may_read(const struct scan *scan, const char *real);

/* These read a file that `at` refers to. One that is missing or out of bounds makes `affected`
 * unknown, and a malformed one is an error: then they give NULL. The first gives a list of
 * documents, and the second a map. */
const struct node *follow_documents(struct reading *reading, const struct node *at,
                                    const struct source *source, enum doc_format format,
                                    check_set affected);
const struct node *follow_env_file(struct reading *reading, const struct node *at,
                                   const struct source *source, check_set affected);
