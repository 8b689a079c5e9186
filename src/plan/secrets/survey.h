/* Finds the files in a workspace that may hold secrets, at a cost that does not grow with it.
 *
 * Every run checks the shallowest folders, and lists again only those that changed. A workspace
 * with more folders than that is searched in full when berm first meets it and hourly after, and
 * what was found is checked on every run from then on. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/str.h"

enum {
    SURVEY_DEPTH = 8,
    SURVEY_FILES = 2000,
    SURVEY_QUICK_FOLDERS = 128,
    SURVEY_FULL_FOLDERS = 50000,
    SURVEY_FULL_SECONDS = 3600,
};

enum survey_effort {
    SURVEY_QUICK,
    SURVEY_FULL_IF_DUE,
    SURVEY_FULL
};

/* What is remembered about one file. */
struct survey_file {
    const char *path;  /* relative to the workspace */
    const char *stamp; /* the state of the file and of git's index that `tracked` was judged on */
    bool tracked;
    bool was_untracked; /* its content has been kept from the sandbox */
    bool told;
    bool present; /* not stored: seen in this run */
};

struct survey_folder {
    const char *path; /* relative to the workspace; "." for itself */
    int64_t changed;  /* ctime in ns when it was listed; 0 if too recent to trust */
    uint64_t inode;
    bool cut;           /* it has more subfolders than are named */
    strings subfolders; /* names, sorted */
    strings finds;      /* names; "" for the folder itself */
};

struct survey {
    const char *workspace;
    const char *store;
    VEC(struct survey_folder) folders;
    VEC(struct survey_file) files;
    VEC(size_t) to_tell; /* not stored: the files that this run's notices speak of */
    int64_t searched_at; /* the last full search */
    bool cut;            /* there are more folders than every run checks */
    bool full_cut;       /* and more than a full search covers */
    bool met_before;     /* a stored survey was loaded */
    bool flooded;        /* there are more candidates than SURVEY_FILES */
    bool changed;        /* differs from what is stored */
};

/* Afterwards `files` holds every candidate that is known: env files, configs that may hold tokens,
 * `.git` entries, sockets, and folders that cannot be listed. Some may be gone. */
void survey_run(struct survey *survey, const char *cwd, enum survey_effort effort);
struct survey_file *survey_file_for(struct survey *survey, const char *path);

/* The user can put files into such a folder, and the command can unlock it. */
bool survey_cannot_list(const struct stat *folder);

void survey_load(struct survey *survey);
int survey_store(const struct survey *survey);
