/* Brings each entry that may have changed to suspect_look. Shared by scan.c and events.c. */
#pragma once

#include "live/parts.h"

enum {
    QUEUE_MAX = 1024
};

struct level {
    DIR *dir;
    struct site site;
    size_t length;
};

/* The folder of the last event, while those that were read with it are handled. */
struct recent {
    int dir;
    struct buf folder;
    struct site site;
};

struct scanner {
    struct warden *warden;
    struct watch events;
    struct timer turn;
    void *watched;
    size_t watches_left, bytes;
    bool is_blind; /* some folder has no watch */
    bool is_stale; /* the host has changed a folder below an overlay */
    int64_t sweep_began, next_sweep;
    struct recent recent;

    char *queue[QUEUE_MAX];
    size_t queued;
    bool sweep_wanted;
    struct level levels[SITE_DEPTH_MAX + 2];
    size_t depth;
    char path[PATH_MAX];
};

void scanner_look(struct warden *warden, const struct spot *spot);
bool scanner_enters(const struct warden *warden, const struct spot *spot);
/* Has this folder walked. */
void scanner_enqueue(struct scanner *scanner, const char *path);
void scanner_take_turn(struct timer *timer);
/* `more` are events to hear of besides the usual ones. */
void scanner_watch(struct scanner *scanner, int dir, const char *path, uint32_t more);
