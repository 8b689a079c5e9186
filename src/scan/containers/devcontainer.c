/* devcontainer.json, with its features and its Compose files. */
#include "base/path.h"
#include "catalog/devcontainer_features.h"
#include "scan/agents/agents.h"
#include "scan/containers/compose.h"
#include "scan/containers/docker_run.h"
#include "scan/containers/settings.h"
#include "scan/variables.h"

#define FEATURE_CHECKS                                                                             \
    (MOUNT_CHECKS | CHECK_BIT(CHECK_PRIVILEGED) | CHECK_BIT(CHECK_CAPABILITIES) |                  \
     CHECK_BIT(CHECK_UNCONFINED))

static void read_features(struct reading *reading, const struct node *features,
                          const struct source *config, unsigned depth);

/* What both a configuration and a feature may set. */
static void read_privileges(struct reading *reading, const struct node *root) {
    read_privileged(reading, field(reading, root, "privileged"));
    read_each(reading, as_list(field(reading, root, "capAdd")), read_capability);
    read_each(reading, as_list(field(reading, root, "securityOpt")), read_security_option);
    read_each(reading, as_list(field(reading, root, "mounts")), read_mount_flag);
    read_each(reading, map_at(reading, root, "containerEnv"), read_variable);
}

static void read_known_feature(struct reading *reading, const struct node *at, unsigned grants) {
    const char *fix = "remove the feature from the agent's container";
    if (grants & FEATURE_PRIVILEGED)
        tell(reading, at, (struct fact){FACT_PRIVILEGED, "privileged: true", .fix = fix});
    if (grants & FEATURE_DOCKER_SOCKET)
        tell(reading, at, (struct fact){FACT_MOUNT, "/var/run/docker.sock", .fix = fix});
    if (grants & FEATURE_DEBUGGER) {
        read_capability(reading, node_saying(at, "SYS_PTRACE"));
        read_security_option(reading, node_saying(at, "seccomp=unconfined"));
    }
    if (grants & FEATURE_NO_LABEL)
        read_security_option(reading, node_saying(at, "label=disable"));
}

static void read_local_feature(struct reading *reading, const struct node *at,
                               const struct source *config, unsigned depth) {
    if (depth == REFERENCE_DEPTH_MAX) {
        scan_error(reading->scan, origin_of(at),
                   "dependsOn goes in a circle, or is deeper than the limit of 16");
        return;
    }
    struct source source = source_beside(config, path_join(at->key, "devcontainer-feature.json"));
    NODE_EACH(root, follow_documents(reading, at, &source, DOC_JSON, FEATURE_CHECKS)) {
        read_privileges(reading, expect(reading, root, NODE_MAP));
        read_features(reading, map_at(reading, root, "dependsOn"), config, depth + 1);
    }
}

static void read_features(struct reading *reading, const struct node *features,
                          const struct source *config, unsigned depth) {
    NODE_EACH(entry, features) {
        const struct feature *feature = feature_find(entry->key);
        /* A tarball's address may hold a token. */
        const char *name = strstr(entry->key, "://") ? "at a URL" : entry->key;
        reading->via = str_fmt("feature %.200s", name);
        if (feature)
            read_known_feature(reading, entry, feature->grants);
        else if (entry->key[0] == '.')
            read_local_feature(reading, entry, config, depth);
        else
            unknown(reading, entry, FEATURE_CHECKS,
                    "berm does not know this feature, and a feature can add privileges and mounts");
        reading->via = NULL;
    }
}

static void read_initialize_command(struct reading *reading, const struct node *node) {
    NODE_EACH(command, node_is(node, NODE_MAP) ? node : NULL)
    read_initialize_command(reading, command);
    if (node && node->kind != NODE_MAP && (*node_text(node) || node->first))
        tell(reading, node,
             (struct fact){FACT_HOST_COMMAND, "initializeCommand runs on the host",
                           .value = program_of(reading, node)});
}

static const char *workspace_of(const char *path) {
    const char *folder = path_parent(path);
    if (str_eq(path_name(path_parent(folder)), ".devcontainer"))
        folder = path_parent(folder);
    return str_eq(path_name(folder), ".devcontainer") ? path_parent(folder) : folder;
}

static void read_document(const struct document *document) {
    const struct node *root = document->root;
    struct variables host = {.from_environment = true};
    struct reading reading = reading_begin(document->scan, RUNTIME_DEVCONTAINER, "dev container");
    reading.workload.examined |= CHECK_BIT(CHECK_HOST_COMMAND);
    reading.dialect = DIALECT_DEVCONTAINER;
    reading.variables = &host;
    reading.folder = reading.project = workspace_of(document->source->path);

    read_privileges(&reading, root);
    NODE_EACH(variable, map_at(&reading, root, "remoteEnv"))
    if (variable->kind != NODE_NULL) /* null unsets it */
        read_variable(&reading, variable);
    read_mount_flag(&reading, field(&reading, root, "workspaceMount"));
    docker_read_flags(&reading, node_first(list_at(&reading, root, "runArgs")), document->source);
    read_features(&reading, map_at(&reading, root, "features"), document->source, 0);
    read_initialize_command(&reading, field(&reading, root, "initializeCommand"));

    const struct node *files = field(&reading, root, "dockerComposeFile");
    const char *service = node_text(field(&reading, root, "service"));
    if (files && !compose_read_project(&reading, files, document->source, service))
        unknown(&reading, files, CHECK_BIT(CHECK_PRIVILEGED),
                str_fmt("the service '%.100s' was not found in its Compose files", service));
    if (!files && !field(&reading, root, "workspaceMount"))
        read_host_folder(&reading, node_saying(root, "."), false);
    reading_end(&reading);
}

static bool fits(const struct document *document) {
    const struct node *root = document->root;
    if (str_ends(document->source->path, "devcontainer.json"))
        return true;
    for (const char *const *key =
             WORDS("runArgs", "dockerComposeFile", "initializeCommand", "workspaceMount");
         *key; key++)
        if (node_member(root, *key))
            return true;
    if (!document->named || !(node_member(root, "image") || node_member(root, "build")))
        return false;
    for (const char *const *key =
             WORDS("features", "mounts", "capAdd", "privileged", "securityOpt", "containerEnv",
                   "remoteEnv", "customizations", "remoteUser", "postCreateCommand");
         *key; key++)
        if (node_member(root, *key))
            return true;
    return false;
}

const struct reader_kind devcontainer_reader = {fits, read_document};
