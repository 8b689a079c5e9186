/* Small readers of what this process can see: files, folders, homes and processes. The probe uses
 * them inside, and a trial on the host. */
#pragma once

#include "verify/brief.h"

/* The text of a small file, or "". Kept memory. */
const char *text_of(const char *path);
/* Asks with the effective ids and capabilities, and opens nothing. */
bool may(const char *path, int mode);
/* The numbers of the processes in /proc. */
strings processes_in_sight(void);
/* 0 if it cannot be read. */
ino_t namespace_number(const char *process, enum namespace_kind kind);
/* The git work tree around `folder`, or NULL. */
const char *repository_around(const char *folder);

/* A catalog path for each home and runtime folder in `homes` and in sight. */
strings expand_everywhere(const strings *homes, const char *path);
/* The homes of this user, and of all others that can be listed. */
strings homes_in_sight(void);

struct tree_walk {
    unsigned depth;
    unsigned folders_left; /* shared by successive walks */
    bool cut;              /* the depth or the budget ran out */
    /* Returns true to go into a folder. */
    bool (*visit)(struct tree_walk *walk, const char *path, unsigned char type);
    void *context;
};
/* Breadth first, following no link below `root`. `path` lasts only for the visit. */
void tree_walk(struct tree_walk *walk, const char *root);
