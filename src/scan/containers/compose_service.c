/* One service, from its layers. A later layer replaces a single value and adds to a list, unless it
 * says !reset or !override. Mounts are replaced by target, and variables by name. */
#include "base/path.h"
#include "scan/containers/compose.h"
#include "scan/containers/settings.h"
#include "scan/variables.h"

struct service {
    struct reading *reading;
    const layers *files;
    const struct layer *layer; /* the one that is being read */
    strings replaced, named;   /* what later layers have set, and what this one has */
};

/* True if a later layer has set `name`. */
static bool is_replaced(struct service *service, const struct node *at, const char *name) {
    VEC_PUSH(&service->named, name);
    return !scan_spend(service->reading->scan, at, service->replaced.count) ||
           (!strpbrk(name, "$" GAP) && strings_have(&service->replaced, name));
}

/* A field of a top-level volume, network or secret, from the last file that gives it. */
static const struct node *declared(struct service *service, const char *section, const char *name,
                                   const char *path) {
    struct reading *reading = service->reading;
    const struct node *found = NULL;
    VEC_EACH (file, service->files) {
        const struct node *entry = member(reading, map_at(reading, file->node, section), name);
        const struct node *node = field(reading, entry, path);
        found = node ? node : found;
    }
    reading->folder = service->files->at[0].folder;
    return found;
}

static void read_volume(struct service *service, const struct node *item) {
    struct reading *reading = service->reading;
    struct mount mount =
        item->kind == NODE_MAP ? mount_from_map(reading, item) : mount_from_colons(reading, item);
    if (mount.target && is_replaced(service, item, path_clean(path_join("/", mount.target))))
        return;
    /* The local driver binds whatever `device` names. */
    if (mount.volume && strstr(mount.volume, GAP)) {
        unknown(reading, item, MOUNT_CHECKS,
                str_fmt("a volume's name is not known: %s", mount.gap));
    } else if (mount.volume) {
        struct expansion device =
            expand(reading, declared(service, "volumes", mount.volume, "driver_opts.device"));
        const char *text = node_text(device.node);
        const struct node *kind = resolved(
            reading, declared(service, "volumes", mount.volume, "driver_opts.type"), MOUNT_CHECKS);
        const char *type = node_text(kind), *kernels = folder_of_filesystem(type);
        struct expansion options =
            expand(reading, declared(service, "volumes", mount.volume, "driver_opts.o"));
        bool binds = strstr(node_text(options.node), "bind");
        bool remote = is_one_of(type, WORDS("nfs", "nfs4", "cifs", "tmpfs")) && !binds;
        bool is_overlay = str_eq(type, "overlay") && !binds;
        if (!tell_layers(reading, (struct mount){options.node, NULL, mount.target, options.gap,
                                                 mount.read_only}) &&
            is_overlay && options.gap)
            unknown(reading, item, MOUNT_CHECKS,
                    str_fmt("an overlay's layers are not known: %s", options.gap));
        if (kernels && !binds)
            mount = (struct mount){node_saying(kind, kernels), NULL, mount.target, NULL,
                                   mount.read_only};
        else if (*text && !remote && !is_overlay)
            mount = (struct mount){device.node, NULL, mount.target, device.gap, mount.read_only};
    }
    tell_mount(reading, mount);
}

static void read_environment(struct service *service, const struct node *item) {
    const char *text = node_text(item);
    if (!is_replaced(service, item, item->key ? item->key : keep_copy(text, strcspn(text, "="))) &&
        !(item->traits & NODE_RESET))
        read_variable(service->reading, item);
}

static void read_env_files(struct service *service, const struct node *item) {
    struct reading *reading = service->reading;
    const struct node *path = item->kind == NODE_MAP ? field(reading, item, "path") : item;
    struct source source = source_at(&service->layer->source, reading->folder, node_text(path));
    if (!is_off(field(reading, item, "required")) || source_exists(&source) ||
        strchr(node_text(path), '$'))
        read_env_file(reading, path, &service->layer->source);
}

static void read_network(struct service *service, const struct node *item) {
    const char *name = item->key ? item->key : node_text(item);
    const struct node *external = declared(service, "networks", name, "external");
    const struct node *real = declared(service, "networks", name, "name");
    if (node_is(external, NODE_MAP))
        real = field(service->reading, external, "name");
    if (!real && external && !is_off(external))
        real = node_saying(external, name);
    /* A name such as "${STAGE}_net" cannot be "host". */
    strings known = str_split(node_text(expand(service->reading, real).node), GAP[0]);
    if (known.count == 0 || strstr("host", known.at[0]))
        read_network_mode(service->reading, real);
    read_network_mode(service->reading, declared(service, "networks", name, "driver"));
}

/* Compose mounts the file of a secret or a config. */
static void read_granted(struct service *service, const struct node *item, const char *section) {
    struct reading *reading = service->reading;
    const struct node *name = resolved(
        reading, item->kind == NODE_MAP ? field(reading, item, "source") : item, MOUNT_CHECKS);
    read_host_folder(reading, declared(service, section, node_text(name), "file"), true);
    const struct node *variable = declared(service, section, node_text(name), "environment");
    if (*node_text(variable))
        tell(reading, variable, (struct fact){FACT_VARIABLE, variable->text, .via = section});
}

static void read_secret(struct service *service, const struct node *item) {
    read_granted(service, item, "secrets");
}

static void read_config(struct service *service, const struct node *item) {
    read_granted(service, item, "configs");
}

static void read_hook(struct service *service, const struct node *item) {
    read_privileged(service->reading, field(service->reading, item, "privileged"));
}

/* Another service's mounts are judged with that service. */
static void read_shared_volumes(struct service *service, const struct node *item) {
    if (str_after(node_text(item), "container:") || strchr(node_text(item), '$'))
        read_volumes_from(service->reading, item);
}

static void read_provider(struct reading *reading, const struct node *value) {
    tell(reading, value,
         (struct fact){
             FACT_HOST_COMMAND, "provider",
             str_fmt("Compose runs %s on the host", node_text(field(reading, value, "type"))),
             .fix = "make sure that the agent cannot change this file", .traits = FACT_MINOR});
}

static const struct {
    const char *key;
    setting_reader *read;
} single_values[] = {
    {"privileged", read_privileged},
    {"network_mode", read_network_mode},
    {"net", read_network_mode},
    {"pid", read_pid_mode},
    {"ipc", read_ipc_mode},
    {"uts", read_other_namespace},
    {"userns_mode", read_other_namespace},
    {"cgroup", read_other_namespace},
    {"use_api_socket", read_api_socket},
    {"provider", read_provider},
};

static const struct list {
    const char *key;
    setting_reader *read;
    void (*read_in_service)(struct service *service, const struct node *item);
    bool may_be_map;
} lists[] = {
    {"cap_add", .read = read_capability},
    {"security_opt", .read = read_security_option},
    {"devices", .read = read_device},
    {"device_cgroup_rules", .read = read_device_rule},
    {"volumes", .read_in_service = read_volume},
    {"volumes_from", .read_in_service = read_shared_volumes},
    {"environment", .read_in_service = read_environment, .may_be_map = true},
    {"env_file", .read_in_service = read_env_files},
    {"networks", .read_in_service = read_network, .may_be_map = true},
    {"secrets", .read_in_service = read_secret},
    {"configs", .read_in_service = read_config},
    {"pre_start", .read_in_service = read_hook},
    {"post_start", .read_in_service = read_hook},
    {"pre_stop", .read_in_service = read_hook},
};

static void read_list(struct service *service, const layers *parts, const struct list *list) {
    struct reading *reading = service->reading;
    service->replaced = service->named = (strings){0};
    for (size_t at = parts->count; at-- > 0;) {
        service->layer = &parts->at[at];
        const struct node *node = member(reading, service->layer->node, list->key);
        if (!node)
            continue;
        if (node->traits & NODE_RESET)
            return;
        NODE_EACH(item, list->may_be_map && node_is(node, NODE_MAP) ? node : as_list(node)) {
            struct node *entry = node_copy(item);
            entry->key = node->kind == NODE_MAP && list->may_be_map ? item->key : NULL;
            reading->folder = service->layer->folder;
            if (!scan_spend(reading->scan, item, 50))
                return;
            if (list->read)
                list->read(reading, entry);
            else
                list->read_in_service(service, entry);
        }
        if (node->traits & NODE_OVERRIDE)
            return;
        service->replaced = service->named;
    }
}

void compose_read_service(struct reading *reading, const layers *parts, const layers *files) {
    struct service service = {.reading = reading, .files = files};
    ARRAY_EACH (row, single_values) {
        const struct node *last = NULL;
        VEC_EACH (layer, parts) {
            const struct node *node = member(reading, layer->node, row->key);
            if (node && (node->kind != NODE_NULL || node->traits & NODE_RESET))
                last = node;
        }
        if (last && !(last->traits & NODE_RESET))
            row->read(reading, last);
    }
    ARRAY_EACH (list, lists)
        read_list(&service, parts, list);
    bool names_networks = false;
    VEC_EACH (layer, parts)
        names_networks |= node_first(node_member(layer->node, "networks")) != NULL;
    if (parts->count && !names_networks)
        read_network(&service, &(struct node){.key = "default"});
}
