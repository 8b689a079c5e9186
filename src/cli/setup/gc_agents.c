/* Agents' state in berm gc. A login goes only when its profile is named. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/store.h"
#include "audit/wording.h"
#include "base/diag.h"
#include "base/fs.h"
#include "base/reader.h"
#include "cli/cli.h"
#include "cli/setup/agents.h"

int agents_take_options(char **args, struct agents_collection *collection) {
    const char *given = NULL;
    if (take_value(args, "--profile", &collection->profile) < 0 ||
        take_value(args, "--workspace", &given) < 0 ||
        (collection->profile && profile_check_name(&collection->profile) < 0))
        return -1;
    if (given && !collection->profile)
        return fail("--workspace narrows --profile\nname the agent too: --profile claude");
    AUTO_FREE char *real = given ? realpath(given, NULL) : NULL;
    if (given && !real && *given != '/')
        return fail("--workspace: %s: %m", shown(given));
    collection->workspace = real ? str_dup(real) : given ? path_clean(given) : NULL;
    return 0;
}

static bool is_in_use(const char *store) {
    AUTO_CLOSEDIR DIR *runs = open_dir_no_links(AT_FDCWD, path_join(store, STORE_RUNS));
    for (struct dirent *entry; runs && (entry = dir_next(runs));)
        if (store_run_is_alive(dirfd(runs), entry->d_name))
            return true;
    return false;
}

static void conclude(struct agents_collection *collection, const char *folder, const char *label,
                     bool goes, const char *text) {
    uint64_t size = collection->size_of(folder);
    int error = goes && !collection->dry_run ? remove_tree(AT_FDCWD, folder) : 0;
    goes = goes && error == 0;
    printf("%-7s %-9s %9s  %s\n",
           !goes                 ? "keep"
           : collection->dry_run ? "remove"
                                 : "removed",
           label, bytes_text(size).text, text);
    if (error < 0)
        say("cannot remove %s: %s", shown(folder), strerror(-error));
    collection->freed += goes ? size : 0;
}

/* Returns true if a run is using it. */
static bool collect_store(const struct places *places, struct agents_collection *collection,
                          const char *store, bool named) {
    const char *profile = path_name(path_parent(store));
    AUTO_BUF struct buf info = {0};
    (void)record_read(store, &store_info_record, &info);
    struct reader reader = reader_over(info.data, info.size);
    uid_t user = (uid_t)strtoul(read_string(&reader), NULL, 10);
    const char *workspace = read_string(&reader);
    bool may_hold_login = !str_eq(read_string(&reader), "shared");
    bool is_orphan =
        !reader.failed && (access(workspace, F_OK) < 0 ||
                           !str_eq(agent_store_for(places, profile, workspace, user), store));
    bool in_use = is_in_use(store);
    bool wanted = named ? !collection->workspace || str_eq(collection->workspace, workspace)
                        : collection->all && !may_hold_login;
    conclude(collection, store, "agent", wanted && !in_use,
             str_fmt("%s's state of %s%s", shown(profile), shown(reader.failed ? store : workspace),
                     in_use      ? "  (in use)"
                     : is_orphan ? "  (that folder is gone)"
                                 : ""));
    return in_use;
}

static strings folders_in(const char *folder) {
    strings paths = {0};
    AUTO_CLOSEDIR DIR *dir = opendir(folder);
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        if (entry->d_type == DT_DIR)
            VEC_PUSH(&paths, path_join(folder, str_dup(entry->d_name)));
    if (paths.at)
        qsort(paths.at, paths.count, sizeof(*paths.at), strings_order);
    return paths;
}

static void collect_profile(const struct places *places, struct agents_collection *collection,
                            const char *folder) {
    const char *profile = shown(path_name(folder));
    bool named = collection->profile && str_eq(collection->profile, profile), in_use = false;
    AUTO_UNLOCK int lock = store_lock(folder, true);
    if (lock < 0) {
        say("cannot look into %s: %s", shown(folder), strerror(-lock));
        return;
    }
    strings paths = folders_in(folder);
    VEC_EACH (path, &paths)
        if (!str_after(path_name(*path), "login-"))
            in_use |= collect_store(places, collection, *path, named);
    stored_texts login;
    bool goes = named && !collection->workspace && !in_use;
    VEC_EACH (path, &paths)
        if (str_after(path_name(*path), "login-") &&
            (texts_read(*path, &store_login_record, &login) < 0 || login.count > 0))
            conclude(collection, *path, "login", goes,
                     goes ? str_fmt("%s's", profile)
                     : in_use
                         ? str_fmt("%s's  (in use)", profile)
                         : str_fmt("%s's  (to remove it: berm gc --profile %s)", profile, profile));
}

void agents_collect(const struct places *places, struct agents_collection *collection) {
    strings profiles = folders_in(agents_folder(places));
    VEC_EACH (folder, &profiles)
        collect_profile(places, collection, *folder);
}
