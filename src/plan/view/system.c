/* The parts of the view that every run has. */
#include <stdlib.h>

#include "base/fs.h"
#include "catalog/toolchains.h"
#include "net/net.h"
#include "plan/steps.h"

static const struct fixed_entry {
    enum entry_kind kind;
    const char *path;
    const char *target;
} fixed_entries[] = {
    {ENTRY_PROCESSES, "/proc", NULL},
    {ENTRY_DEVICE, "/dev/null", NULL},
    {ENTRY_DEVICE, "/dev/zero", NULL},
    {ENTRY_DEVICE, "/dev/full", NULL},
    {ENTRY_DEVICE, "/dev/random", NULL},
    {ENTRY_DEVICE, "/dev/urandom", NULL},
    {ENTRY_DEVICE, "/dev/tty", NULL},
    {ENTRY_TERMINALS, "/dev/pts", NULL},
    {ENTRY_MEMORY, "/dev/shm", NULL},
    {ENTRY_LINK, "/dev/ptmx", "pts/ptmx"},
    {ENTRY_LINK, "/dev/fd", "/proc/self/fd"},
    {ENTRY_LINK, "/dev/stdin", "/proc/self/fd/0"},
    {ENTRY_LINK, "/dev/stdout", "/proc/self/fd/1"},
    {ENTRY_LINK, "/dev/stderr", "/proc/self/fd/2"},
    {ENTRY_LINK, "/var/run", "../run"},
};

bool is_system_path(const char *path) {
    for (const char *const *folder = system_folders; *folder; folder++)
        if (path_within(path, *folder))
            return true;
    return false;
}

void plan_system(struct plan *plan) {
    for (const char *const *folder = system_folders; *folder; folder++) {
        const char *real = NULL;
        path_links links = {0};
        if (path_resolve(*folder, &real, &links) == 0 && !str_eq(real, "/") &&
            view_add_host(&plan->view, ENTRY_READ, FROM_SYSTEM, real, "system") == 0)
            view_add_links(&plan->view, &links, FROM_SYSTEM);
    }
    ARRAY_EACH (row, fixed_entries)
        view_add(&plan->view, (struct view_entry){.kind = row->kind,
                                                  .origin = FROM_SANDBOX,
                                                  .path = row->path,
                                                  .content = row->target});
    const char *resolver = net_resolv_conf();
    view_add(&plan->view, (struct view_entry){.kind = ENTRY_FILE,
                                              .origin = FROM_SANDBOX,
                                              .path = "/etc/resolv.conf",
                                              .why = "berm answers DNS",
                                              .content = resolver,
                                              .size = strlen(resolver),
                                              .mode = 0644});
}

static void add_private(struct plan *plan, enum entry_kind kind, const char *path,
                        const char *why) {
    const struct view_entry *there = view_at(&plan->view, path);
    if (!entry_is_host(there) || there->origin == FROM_SYSTEM)
        view_add(&plan->view, (struct view_entry){
                                  .kind = kind, .origin = FROM_SANDBOX, .path = path, .why = why});
}

/* Container images often move these, as in CARGO_HOME=/usr/local/cargo. */
static void add_tool_home(struct plan *plan, const char *variable) {
    const char *spelled = getenv(variable);
    const char *real = NULL;
    path_links links = {0};
    struct stat info;
    if (!spelled || spelled[0] != '/' || path_resolve(spelled, &real, &links) < 0 ||
        links.count > 0)
        return;
    const struct view_entry *there = view_at(&plan->view, real);
    bool read_only = !there || (there->kind == ENTRY_READ && !str_eq(there->path, real));
    bool is_prefix = lstat(path_join(real, "lib"), &info) == 0; /* such as /usr/local */
    if (read_only && !is_prefix && lstat(real, &info) == 0 && S_ISDIR(info.st_mode) &&
        !path_within(plan->home, real) && !path_within(real, "/dev"))
        add_private(plan, ENTRY_PRIVATE, real, variable);
}

/* /opt holds installed software, but also services' homes, such as a CI runner's with its keys. */
static void hide_private_opt(struct plan *plan) {
    const char *variable = getenv("PATH");
    strings on_path = str_split(variable ? variable : "", ':');
    AUTO_CLOSEDIR DIR *opt = open_dir_no_links(AT_FDCWD, "/opt");
    for (struct dirent *entry; opt && (entry = dir_next(opt));) {
        const char *path = path_join("/opt", entry->d_name);
        const struct view_entry *there = view_at(&plan->view, path);
        struct stat info;
        if (!there || there->origin != FROM_SYSTEM || lstat(path, &info) < 0 ||
            S_ISLNK(info.st_mode) || strings_have(&on_path, path) ||
            strings_have(&on_path, path_join(path, "bin")))
            continue;
        if (info.st_uid == plan->identity.uid || !(info.st_mode & S_IROTH))
            view_hide(&plan->view, FROM_SYSTEM, path,
                      "not installed software: it is yours, or private");
    }
}

void plan_private_folders(struct plan *plan) {
    add_private(plan, ENTRY_PRIVATE, plan->home, "home");
    hide_private_opt(plan);
    add_private(plan, ENTRY_PRIVATE, "/tmp", "temporary files");
    add_private(plan, ENTRY_PRIVATE, "/var/tmp", "temporary files");
    add_private(plan, ENTRY_MEMORY, "/run", "runtime files");
    view_add(&plan->view, (struct view_entry){.kind = ENTRY_FOLDER,
                                              .origin = FROM_SANDBOX,
                                              .path = str_fmt("/run/user/%u", plan->identity.uid),
                                              .mode = S_IRWXU});

    for (const char *const *name = tool_home_variables; *name; name++)
        add_tool_home(plan, *name);

    const char *spelled = getenv("HOME");
    const char *real = NULL;
    path_links links = {0};
    if (spelled && spelled[0] == '/' && path_resolve(spelled, &real, &links) == 0 &&
        str_eq(real, plan->home))
        view_add_links(&plan->view, &links, FROM_SANDBOX);
}
