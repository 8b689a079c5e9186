/* berm gc: shows what the state folder holds, and removes what is no longer wanted. */
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "audit/log/retention.h"
#include "audit/wording.h"
#include "base/diag.h"
#include "base/fs.h"
#include "base/shortage.h"
#include "changes/cache_store.h"
#include "cli/changes/pick.h"
#include "cli/setup/agents.h"
#include "landing/history.h"
#include "landing/rights.h"
#include "limits/walk.h"
#include "live/warden.h"
#include "plan/view/past_grants.h"
#include "policy/units.h"
#include "state/live.h"
#include "state/state.h"

enum {
    DRAFT_SECONDS = 3600
};

struct collection {
    struct places places;
    bool all, dry_run;
    uint64_t cache_size, freed;
};

static uint64_t size_on_disk(const char *folder) {
    struct disks disks = {0};
    struct tally tally;
    disks_add(&disks, (struct watched_folder){folder, "", .kind = FOLDER_TEMPORARY});
    disks_open(&disks);
    (void)walk_disks(&(struct walk_order){&disks, .temporary_only = true}, &tally);
    disks_close(&disks);
    return tally.temporary;
}

static const char *verb(const struct collection *collection, bool goes) {
    return !goes ? "keep" : collection->dry_run ? "remove" : "removed";
}

static void collect_set(struct collection *collection, struct change_set *set) {
    static const char *const labels[] = {[SET_WAITING] = "waiting",
                                         [SET_DISCARDED] = "discarded",
                                         [SET_LANDED] = "for undo",
                                         [SET_UNDONE] = "for undo"};
    uint64_t size = size_on_disk(set->folder);
    bool idle = set_lock(set, LOCK_EX | LOCK_NB) == 0 && !is_being_landed(&collection->places, set);
    bool empty = set_is_empty(set);
    bool goes =
        idle && (empty || set->kind == SET_DISCARDED || (collection->all && set_leads_back(set)));
    if (!empty)
        printf("%-7s %-9s %9s  %s  in %s\n", verb(collection, goes), labels[set->kind],
               bytes_text(size).text, describe_set(set), shown(set->workspace));
    int error = goes && !collection->dry_run ? set_remove(set) : 0;
    if (error < 0)
        say("cannot remove %s: %s", shown(set->folder), strerror(-error));
    collection->freed += goes && error == 0 ? size : 0;
    set_close(set);
}

/* What replace_file leaves if berm is killed. Records lie two folders down, or three in
 * `grant-HASH`; below that are the command's own files. */
static void remove_drafts(int parent, const char *name, unsigned depth) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(parent, name);
    struct stat info;
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (entry->d_type == DT_DIR &&
            (depth < 2 || (depth == 2 && str_after(entry->d_name, "grant-"))))
            remove_drafts(dirfd(dir), entry->d_name, depth + 1);
        else if (fnmatch("*.????????.new", entry->d_name, 0) == 0 &&
                 fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
                 info.st_mtime < time(NULL) - DRAFT_SECONDS)
            (void)unlinkat(dirfd(dir), entry->d_name, 0);
    }
}

static bool is_orphan(const struct places *places, const struct cache_store *store) {
    return !store->workspace || access(store->workspace, F_OK) < 0 ||
           !str_eq(cache_store_for(places, store->workspace, store->user).folder, store->folder);
}

/* A workspace's caches go together, since no tool expects to lose a part of its own. */
static void collect_caches(struct collection *collection) {
    uint64_t kept = 0;
    cache_stores stores = cache_stores_list(&collection->places);
    VEC_EACH (store, &stores) {
        if (shortage_since(0))
            return; /* a store whose record was not read looks like an orphan */
        uint64_t size = size_on_disk(store->folder);
        const char *why = is_orphan(&collection->places, store)  ? "  (that folder is gone)"
                          : collection->all                      ? ""
                          : kept + size > collection->cache_size ? "  (over cache-size)"
                                                                 : NULL;
        int error = why ? cache_store_remove(store, collection->dry_run) : 0;
        bool goes = why && error == 0;
        printf("%-7s %-9s %9s  of %s%s\n", verb(collection, goes), "caches", bytes_text(size).text,
               shown(store->workspace ? store->workspace : store->folder),
               goes                    ? why
               : error == -EWOULDBLOCK ? "  (in use)"
                                       : "");
        if (error < 0 && error != -EWOULDBLOCK && error != -ENOENT)
            say("cannot remove %s: %s", shown(store->folder), strerror(-error));
        *(goes ? &collection->freed : &kept) += size;
    }
}

static void collect_logs(struct collection *collection) {
    struct pruned pruned = logs_prune(&collection->places);
    if (pruned.logs + pruned.baselines > 0)
        printf("%-7s %-9s %9s  logs: %u, baselines: %u\n", verb(collection, true), "old",
               bytes_text(pruned.bytes).text, pruned.logs, pruned.baselines);
    collection->freed += pruned.bytes;
}

/* The bound is over all workspaces, so none of them has a say: the state folder stands in. */
static int read_cache_size(struct collection *collection, const char *given) {
    const struct places *places = &collection->places;
    settings flags = {0};
    struct policy policy;
    VEC_PUSH(&flags, {.key = KEY_WORKSPACE, .value = places->state, .origin = "berm gc"});
    if (given && keys[KEY_CACHE_SIZE].check(&given) < 0)
        return fail("--cache-size: %s", diag_message());
    if (!given && policy_load(places, &flags, &policy) < 0)
        return -1;
    (void)parse_size(given ? given : policy_value(&policy, KEY_CACHE_SIZE),
                     &collection->cache_size);
    return 0;
}

int command_gc(char **args) {
    struct collection collection = {.all = take_switch(args, "--all"),
                                    .dry_run = take_switch(args, "--dry-run")};
    const struct places *places = &collection.places;
    const char *cache_size = NULL;
    struct agents_collection agents = {
        .all = collection.all, .dry_run = collection.dry_run, .size_of = size_on_disk};
    if (take_value(args, "--cache-size", &cache_size) < 0 ||
        agents_take_options(args, &agents) < 0 ||
        refuse_operands("gc", &(strings){(const char **)args, *args != NULL, 0}) < 0 ||
        places_find(&collection.places) < 0 || read_cache_size(&collection, cache_size) < 0)
        return -1;
    claim_own_files();
    if (landings_recover(places, "/") < 0)
        say("%s", diag_message()); /* freeing space may be just what it needs */
    wardens_recover(places);
    live_runs_sweep(places);
    if (!collection.dry_run) {
        history_trim(places, "");
        remove_drafts(AT_FDCWD, places->state, 0);
        past_grants_prune(places);
    }
    strings damaged = {0};
    change_sets sets = sets_list(places, &damaged);
    VEC_EACH (set, &sets)
        collect_set(&collection, set);
    VEC_EACH (folder, &damaged)
        printf("%-7s %-9s %9s  %s\n", "keep", "damaged", bytes_text(size_on_disk(*folder)).text,
               shown(*folder));
    collect_caches(&collection);
    agents_collect(places, &agents);
    collection.freed += agents.freed;
    int error = shortage_since(0);
    if (error < 0)
        return fail_errno(error, "cannot read all of %s: %m\n%s, and try again",
                          shown(places->state), shortage_fix(error));
    if (!collection.dry_run)
        collect_logs(&collection);
    printf("%s %s; %s holds %s\n", collection.dry_run ? "would free" : "freed",
           bytes_text(collection.freed).text, shown(places->state),
           bytes_text(size_on_disk(places->state)).text);
    return 0;
}
