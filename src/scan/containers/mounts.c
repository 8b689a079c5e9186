/* The forms of a mount, and where a mount's source really is. The checks judge the path. */
#include <ctype.h>

#include "base/fs.h"
#include "base/path.h"
#include "catalog/credentials.h"
#include "catalog/host_access.h"
#include "checks/rules.h"
#include "scan/containers/settings.h"
#include "scan/variables.h"

enum {
    PATH_SIZE_MAX = 4096,
    LISTED_MAX = 2000,
    FILESYSTEM_STEPS = 500,
};

static bool has_drive(const char *path) {
    return isalpha((unsigned char)path[0]) && path[1] == ':' && (path[2] == '\\' || path[2] == '/');
}

static bool is_path(const char *source) {
    return strpbrk(source, "/\\" GAP) || (*source && strchr(".~$", *source));
}

/* A type that berm does not know may be the host's too. */
static bool is_hosts_type(const char *type) {
    return !is_one_of(str_trim(type),
                      WORDS("volume", "tmpfs", "ramfs", "devpts", "image", "artifact", "cluster"));
}

bool is_remote_device(const char *device) {
    return device[0] == ':' || (str_after(device, "//") && strchr(device, '@'));
}

struct mount mount_from_colons(struct reading *reading, const struct node *value) {
    struct expansion expansion = expand(reading, value);
    const char *text = node_text(expansion.node);
    bool drive = has_drive(text) && strchr(text + 2, ':') && strchr(text + 2, ':')[1] == '/';
    const char *colon = strchr(text + (drive ? 2 : 0), ':');
    struct mount mount = {.gap = expansion.gap, .target = text};
    if (!colon) {
        if (text[0] == GAP[0])
            mount.source = expansion.node;
        return mount;
    }
    const char *source = keep_copy(text, (size_t)(colon - text));
    const char *modes = strchrnul(colon + 1, ':');
    strings options = str_split(modes + (*modes != '\0'), ',');
    mount.target = keep_copy(colon + 1, (size_t)(modes - colon - 1));
    mount.read_only = strings_have(&options, "ro") && !strings_have(&options, "rw");
    if (is_path(source))
        mount.source = node_saying(expansion.node, source);
    else
        mount.volume = source;
    return mount;
}

/* Docker reads it as a line of CSV. */
static strings split_fields(const char *text) {
    strings fields = {0};
    AUTO_BUF struct buf one = {0};
    for (bool quoted = false;; text++) {
        if (!*text || (*text == ',' && !quoted)) {
            VEC_PUSH(&fields, str_trim(buf_str(&one)));
            buf_resize(&one, 0);
        } else if (*text == '"') {
            quoted = !quoted;
        } else {
            buf_add_byte(&one, *text);
        }
        if (!*text)
            return fields;
    }
}

struct mount mount_from_commas(struct reading *reading, const struct node *value) {
    struct expansion expansion = expand(reading, value);
    struct mount mount = {.gap = expansion.gap};
    const char *type = "volume", *source = NULL, *device = NULL, *kernels = NULL;
    strings fields = split_fields(node_text(expansion.node));
    VEC_EACH (each, &fields) {
        const char *key = keep_copy(*each, strcspn(*each, "=")), *text = *each + strlen(key);
        bool on = !*text || is_one_of(text + 1, WORDS("true", "t", "1"));
        text += *text != '\0';
        if (strstr(key, GAP))
            type = GAP;
        else if (is_one_of(key, WORDS("type")) && !str_eq(type, GAP))
            type = text;
        else if (is_one_of(key, WORDS("source", "src")))
            source = text;
        else if (is_one_of(key, WORDS("target", "destination", "dest", "dst")))
            mount.target = text;
        else if (is_one_of(key, WORDS("readonly", "ro")))
            mount.read_only = on;
        else if (is_one_of(key, WORDS("rw")))
            mount.read_only = !on;
        else if (is_one_of(key, WORDS("volume-opt")) && str_after(text, "device="))
            device = text + strlen("device=");
        else if (is_one_of(key, WORDS("volume-opt")) && str_after(text, "type="))
            kernels = folder_of_filesystem(text + strlen("type="));
        else if (is_one_of(key, WORDS("volume-opt")) && str_after(text, "o="))
            (void)tell_layers(reading,
                              (struct mount){node_saying(expansion.node, text), .gap = mount.gap});
    }
    device = kernels ?: device;
    if (!source && is_one_of(type, WORDS("bind")))
        source = mount.target; /* as Podman does */
    if (device && is_remote_device(device))
        device = NULL;
    if (strstr(type, GAP))
        source = GAP;
    else if (is_one_of(type, WORDS("glob")) && source && strpbrk(source, "*?["))
        source = path_parent(keep_copy(source, strcspn(source, "*?[") + 1));
    else if (!is_hosts_type(type))
        source = device && is_path(device) ? device : NULL;
    if (source)
        mount.source = node_saying(expansion.node, source);
    return mount;
}

static const struct node *either(struct reading *reading, const struct node *map,
                                 const char *const *keys) {
    const struct node *node = NULL;
    while (*keys && !node)
        node = field(reading, map, *keys++);
    return node;
}

struct mount mount_from_map(struct reading *reading, const struct node *map) {
    struct expansion source = expand(reading, either(reading, map, WORDS("source", "Source")));
    const struct node *type =
        resolved(reading, either(reading, map, WORDS("type", "Type")), MOUNT_CHECKS);
    const struct node *target = either(reading, map, WORDS("target", "Target", "Destination"));
    struct mount mount = {
        .gap = source.gap,
        .target = target ? node_text(target) : NULL,
        .read_only = is_on(reading, either(reading, map, WORDS("read_only", "ReadOnly")), 0) ||
                     is_off(field(reading, map, "RW")),
    };
    const struct node *device = field(reading, map, "VolumeOptions.DriverConfig.Options.device");
    const char *kernels = folder_of_filesystem(
        node_text(field(reading, map, "VolumeOptions.DriverConfig.Options.type")));
    (void)tell_layers(reading,
                      (struct mount){field(reading, map, "VolumeOptions.DriverConfig.Options.o"),
                                     .target = mount.target, .read_only = mount.read_only});
    if (kernels)
        mount.source = node_saying(map, kernels);
    else if (node_text(device)[0] == '/')
        mount.source = device;
    else if (type ? is_hosts_type(type->text) : is_path(node_text(source.node)))
        mount.source = source.node;
    else if (source.node && (!type || str_eq(type->text, "volume")))
        mount.volume = source.node->text;
    return mount;
}

/* Docker Desktop's ways of naming a Windows or WSL drive. */
static const char *without_drive(const char *path) {
    if (strstr(path, "pipe\\docker_engine"))
        return "/var/run/docker.sock";
    char *copy = keep_copy(path, strlen(path));
    if (has_drive(copy) || (copy[0] == '~' && copy[1] == '\\'))
        for (char *slash = copy; (slash = strchr(slash, '\\'));)
            *slash = '/';
    if (has_drive(copy))
        return copy + 2;
    const char *rest = str_after(copy, "/mnt");
    rest = rest ? rest : copy;
    rest += rest[0] == '/' && rest[1] == '/';
    return rest[0] == '/' && isalpha((unsigned char)rest[1]) && str_after(rest + 2, "/Users")
               ? rest + 2
               : copy;
}

/* Follows links for as far as the path exists here. */
static const char *through_links(const char *path) {
    const char *real = NULL;
    path_links links = {0};
    if (path_resolve(path, &real, &links) == 0)
        return real;
    for (size_t at = 0; at < links.count; at++) {
        const char *rest = path_below(path_clean(path), links.at[at].path);
        if (rest)
            path = path_join(path_join(path_parent(links.at[at].path), links.at[at].target), rest);
    }
    return path_clean(path);
}

static void tell_path(struct reading *reading, struct mount mount, const char *path,
                      const char *via) {
    const struct scan *scan = reading->scan;
    bool own = reading->project &&
               path_within(path_clean(path_join("/", path)), reading->project) && path[0] == '/' &&
               !path_within(scan->home, reading->project);
    const char *in_home = reading->folder && !own ? path_below(path, scan->home) : NULL;
    if (in_home && !str_after(path, "/home/"))
        path = path_join("~", in_home);
    if (mount.target && (strstr(mount.target, GAP) || strlen(mount.target) > PATH_SIZE_MAX))
        mount.target = NULL;
    tell_host_path(
        reading, mount.source,
        (struct fact){FACT_MOUNT, path, mount.target, .via = via,
                      .traits = (mount.read_only ? FACT_READ_ONLY : 0) | (own ? FACT_PROJECT : 0)});
}

/* What lies at the top of a mounted folder of the project. Only names are looked at. */
static void look_inside(struct reading *reading, struct mount mount, const char *folder) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, folder);
    struct dirent *entry = NULL;
    for (size_t count = 0; dir && count < LISTED_MAX && (entry = dir_next(dir)); count++) {
        if (!scan_spend(reading->scan, mount.source, 20))
            return;
        const char *name = entry->d_name, *found = "it is in a mounted folder";
        if (entry->d_type != DT_SOCK && name[0] != '.')
            continue;
        const char *path = path_join(folder, name);
        if (entry->d_type == DT_SOCK && (runtime_of_socket_name(name) || agent_of_socket(path)))
            tell(reading, mount.source, (struct fact){FACT_SOCKET, .name = path});
        if (entry->d_type == DT_REG && is_one_of(name, WORDS(".env", ".env.local")))
            tell(reading, mount.source,
                 (struct fact){FACT_CREDENTIAL, path, found, .traits = FACT_MINOR,
                               .fix = "keep it outside the mounted folder"});
        for (const struct key_folder *row = key_folders; row->name; row++)
            if (entry->d_type == DT_DIR && str_eq(name, row->name) &&
                source_exists(&(struct source){.path = path_join(path, row->sign)}))
                tell(reading, mount.source, (struct fact){FACT_CREDENTIAL, path, .value = found});
    }
}

void tell_mount(struct reading *reading, struct mount mount) {
    if (!mount.source || !*mount.source->text)
        return;
    const char *path = without_drive(mount.source->text);
    if (strstr(path, GAP) || strstr(path, "{{") || strlen(path) > PATH_SIZE_MAX) {
        struct node *plain = node_copy(mount.source);
        plain->veil = NULL;
        unknown(reading, plain, MOUNT_CHECKS,
                str_fmt("a mount's source is not known: %s",
                        mount.gap ? mount.gap : "it is no plain path"));
        if (runtime_of_socket_name(path_name(path)) && !strstr(path_name(path), GAP))
            tell(reading, mount.source, (struct fact){FACT_SOCKET, .name = path_name(path)});
        return;
    }
    bool relative = !strchr("/~$", path[0]);
    if (!reading->folder || (!relative && path[0] != '/')) {
        tell_path(reading, mount, relative ? path_join("/", path) : path, NULL);
        return;
    }
    if (!scan_spend(reading->scan, mount.source, FILESYSTEM_STEPS))
        return;
    path = path_join(reading->folder, path);
    const char *clean = path_clean(path), *real = through_links(path);
    tell_path(reading, mount, relative ? clean : path, NULL);
    bool system_link =
        is_one_of(path_name(path_parent(clean)), WORDS("lib", "lib64", "bin", "sbin", "etc")) ||
        path_within(clean, "/var/run") || path_within(clean, "/proc") || path_within(clean, "/dev");
    if (!str_eq(real, clean) && (relative || !system_link || scan_may_read(reading->scan, clean)))
        tell_path(reading, mount, real, str_fmt("through the link %s", mount.source->text));
    if (scan_may_read(reading->scan, real) && !path_within(reading->scan->home, real))
        look_inside(reading, mount, real);
}

bool tell_layers(struct reading *reading, struct mount options) {
    static const char *const keys[] = {
        "lowerdir=", "lowerdir+=", "datadir+=", "upperdir=", "workdir="};
    bool found = false;
    strings fields = str_split(node_text(options.source), ',');
    VEC_EACH (each, &fields) {
        ARRAY_EACH (key, keys) {
            const char *start = strstr(*each, *key);
            strings layers = str_split(start ? start + strlen(*key) : "", ':');
            bool is_lower = str_after(*key, "lower") || str_after(*key, "data");
            VEC_EACH (layer, &layers)
                tell_mount(reading,
                           (struct mount){node_saying(options.source, *layer), NULL, options.target,
                                          options.gap, is_lower || options.read_only});
            found |= layers.count > 0;
        }
    }
    return found;
}

const char *folder_of_filesystem(const char *type) {
    static const char *const rows[][2] = {{"proc", "/proc"},
                                          {"sysfs", "/sys"},
                                          {"devtmpfs", "/dev"},
                                          {"cgroup", "/sys/fs/cgroup"},
                                          {"cgroup2", "/sys/fs/cgroup"},
                                          {"debugfs", "/sys/kernel/debug"}};
    ARRAY_EACH (row, rows)
        if (str_eq(type, (*row)[0]))
            return (*row)[1];
    return NULL;
}

void read_host_folder(struct reading *reading, const struct node *path, bool read_only) {
    struct expansion source = expand(reading, path);
    tell_mount(reading, (struct mount){source.node, .gap = source.gap, .read_only = read_only});
}

void read_volume_flag(struct reading *reading, const struct node *value) {
    tell_mount(reading, mount_from_colons(reading, value));
}

void read_mount_flag(struct reading *reading, const struct node *value) {
    tell_mount(reading, node_is(value, NODE_MAP) ? mount_from_map(reading, value)
                                                 : mount_from_commas(reading, value));
}
