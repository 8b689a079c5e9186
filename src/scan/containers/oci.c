/* An OCI bundle's config.json. Here it is what is left out that shares the host's. */
#include "base/path.h"
#include "scan/containers/settings.h"
#include "scan/readers.h"

static const struct node *namespace_in(struct reading *reading, const struct node *list,
                                       const char *type) {
    NODE_EACH(item, list)
    if (str_eq(node_text(field(reading, item, "type")), type))
        return item;
    return NULL;
}

static void read_namespaces(struct reading *reading, const struct node *at,
                            const struct node *list) {
    static const struct {
        const char *type;
        enum check_id check;
    } rows[] = {
        {"network", CHECK_HOST_NETWORK},
        {"pid", CHECK_HOST_PID},
        {"ipc", CHECK_HOST_IPC},
        {"mount", CHECK_HOST_MOUNT},
    };
    ARRAY_EACH (row, rows) {
        const struct node *entry = namespace_in(reading, list, row->type);
        const struct node *path = field(reading, entry, "path");
        const char *joined = path_clean(path_join("/", node_text(path)));
        /* Engines make a network namespace first, and name it there. */
        bool prepared = str_eq(path_name(path_parent(joined)), "netns") &&
                        !str_eq(path_name(joined), "default");
        if (!entry)
            note(reading, at, row->check, STATUS_FAIL,
                 str_fmt("linux.namespaces has no %s namespace, so it shares the host's",
                         row->type));
        else if (str_after(joined, "/proc/1/") || str_after(joined, "/proc/self/"))
            note(reading, path, row->check, STATUS_FAIL,
                 str_fmt("it joins the host's namespace, %s", joined));
        else if (*node_text(path) && !prepared)
            unknown(reading, path, CHECK_BIT(row->check),
                    str_fmt("it joins %s, which may be the host's", joined));
    }
}

static void read_capabilities(struct reading *reading, const struct node *sets, bool own_users) {
    strings seen = {0};
    NODE_EACH(set, sets) {
        NODE_EACH(name, as_list(set)) {
            if (!scan_spend(reading->scan, name, seen.count) ||
                strings_have(&seen, node_text(name)))
                continue;
            VEC_PUSH(&seen, node_text(name));
            tell(reading, name,
                 (struct fact){FACT_CAPABILITY, node_text(name),
                               .traits = own_users ? FACT_MINOR : 0});
        }
    }
}

static bool has_option(const struct node *options, const char *const *words) {
    NODE_EACH(option, options)
    if (is_one_of(node_text(option), words))
        return true;
    return false;
}

/* The files that an engine makes for each container. */
static bool is_engine_file(const char *source, const char *target) {
    const char *name = path_name(source);
    return is_one_of(name, WORDS("resolv.conf", "hosts", "hostname", "shm", ".containerenv",
                                 "secrets")) &&
           str_eq(name, path_name(target)) &&
           (strstr(source, "containers/") || strstr(source, "/sandboxes/")) &&
           !strstr(source, "..");
}

static void read_mount(struct reading *reading, const struct node *item) {
    const struct node *options = list_at(reading, item, "options");
    const struct node *source = expect(reading, field(reading, item, "source"), NODE_TEXT);
    const char *type = node_text(field(reading, item, "type"));
    const char *target = node_text(field(reading, item, "destination"));
    bool read_only = has_option(options, WORDS("ro", "rro")) && !has_option(options, WORDS("rw"));
    bool of_host = str_eq(type, "bind") || has_option(options, WORDS("bind", "rbind")) ||
                   str_after(node_text(source), "/dev/");
    NODE_EACH(option, options)
    (void)tell_layers(reading, (struct mount){option, .target = target, .read_only = read_only});
    if (of_host && !is_engine_file(node_text(source), target))
        tell_mount(reading, (struct mount){source, .target = target, .read_only = read_only});
    else if (str_eq(type, "devtmpfs"))
        tell_mount(reading, (struct mount){node_saying(item, "/dev"), .target = target});
    else if (!read_only && is_one_of(type, WORDS("sysfs", "cgroup", "cgroup2")))
        tell(reading, item,
             (struct fact){FACT_UNCONFINED, .name = str_fmt("%s is mounted writable", type)});
}

static void read_devices(struct reading *reading, const struct node *platform) {
    NODE_EACH(device, list_at(reading, platform, "devices")) {
        const char *path = node_text(field(reading, device, "path"));
        if (is_one_of(path, WORDS("/dev/null", "/dev/zero", "/dev/full", "/dev/random",
                                  "/dev/urandom", "/dev/tty")) &&
            !str_eq(node_text(field(reading, device, "type")), "b"))
            continue;
        bool disk = str_eq(node_text(field(reading, device, "type")), "b");
        tell(reading, device, (struct fact){FACT_DEVICE, path, .value = disk ? "a disk" : NULL});
    }
    NODE_EACH(rule, list_at(reading, platform, "resources.devices")) {
        const char *type = node_text(field(reading, rule, "type")),
                   *major = node_text(field(reading, rule, "major"));
        const char *access = node_text(field(reading, rule, "access"));
        if (is_on(reading, field(reading, rule, "allow"), 0) && !str_eq(access, "m") &&
            (!str_eq(type, "c") || !*major || *major == '-'))
            note(reading, rule, CHECK_PRIVILEGED, STATUS_FAIL,
                 "a device rule lets it open the host's disks or memory");
    }
}

static void read_confinement(struct reading *reading, const struct node *root,
                             const struct node *platform) {
    const struct node *at = platform ? platform : root,
                      *seccomp = map_at(reading, platform, "seccomp");
    if (!seccomp ||
        (str_eq(node_text(field(reading, seccomp, "defaultAction")), "SCMP_ACT_ALLOW") &&
         !node_first(field(reading, seccomp, "syscalls"))))
        tell(reading, at, (struct fact){FACT_UNCONFINED, .name = "linux.seccomp filters nothing"});
    if (!has_option(list_at(reading, platform, "readonlyPaths"), WORDS("/proc/sys")))
        tell(reading, at,
             (struct fact){FACT_UNCONFINED, .name = "/proc/sys is not in linux.readonlyPaths"});
    if (!is_on(reading, field(reading, root, "process.noNewPrivileges"), 0))
        tell(reading, root,
             (struct fact){FACT_UNCONFINED, .name = "process.noNewPrivileges is not set"});
}

static void read_document(const struct document *document) {
    const struct node *root = document->root;
    struct reading reading = reading_begin(document->scan, RUNTIME_OCI, "OCI bundle");
    reading.workload.examined |= CHECK_BIT(CHECK_HOST_COMMAND);
    reading.any_case = true;
    reading.folder = reading.project = path_parent(document->source->path);
    const struct node *platform = map_at(&reading, root, "linux");
    const struct node *namespaces = list_at(&reading, platform, "namespaces");
    read_namespaces(&reading, namespaces ? namespaces : root, namespaces);
    read_capabilities(&reading, field(&reading, root, "process.capabilities"),
                      namespace_in(&reading, namespaces, "user"));
    read_each(&reading, list_at(&reading, root, "process.env"), read_variable);
    read_each(&reading, list_at(&reading, root, "mounts"), read_mount);
    const struct node *folder = field(&reading, root, "root.path");
    if (folder && str_eq(path_clean(path_join(reading.folder, node_text(folder))), "/"))
        read_host_folder(&reading, folder,
                         is_on(&reading, field(&reading, root, "root.readonly"), 0));
    read_devices(&reading, platform);
    read_confinement(&reading, root, platform);
    NODE_EACH(stage, map_at(&reading, root, "hooks"))
    NODE_EACH(hook, str_eq(stage->key, "startContainer") ? NULL : stage)
    tell(&reading, hook,
         (struct fact){FACT_HOST_COMMAND, str_fmt("the %s hook runs on the host", stage->key),
                       node_text(field(&reading, hook, "path")), .traits = FACT_MINOR});
    reading_end(&reading);
}

/* `runc state` and `runc features` give a version too. */
static bool fits(const struct document *document) {
    return node_member(document->root, "ociVersion") && !node_member(document->root, "bundle");
}

const struct reader_kind oci_reader = {fits, read_document};
