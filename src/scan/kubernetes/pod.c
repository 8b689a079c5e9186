#include "scan/kubernetes/pod.h"

#include "base/path.h"
#include "catalog/host_access.h"
#include "checks/rules.h"
#include "scan/kubernetes/accounts.h"
#include "scan/variables.h"

#define UNCONFINED CHECK_BIT(CHECK_UNCONFINED)

static const char *const container_lists[] = {"initContainers", "containers",
                                              "ephemeralContainers"};

/* These three lists are Pod Security's, at its baseline level. */
static const char *const *const safe_sysctls = WORDS(
    "kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start", "net.ipv4.ping_group_range", "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_fin_timeout", "net.ipv4.tcp_rmem", "net.ipv4.tcp_wmem",
    "net.ipv4.tcp_slow_start_after_idle", "net.ipv4.tcp_notsent_lowat");
static const char *const *const safe_selinux_types =
    WORDS("", "container_t", "container_init_t", "container_kvm_t", "container_engine_t");
static const char *const *const default_capabilities =
    WORDS("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
          "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT");

static const char *name_of(const struct node *map) {
    return node_text(node_member(map, "name"));
}

void read_host_namespaces(struct reading *reading, const struct node *spec) {
    static const struct {
        const char *key;
        enum fact_kind kind;
        enum check_id check;
    } rows[] = {
        {"hostNetwork", FACT_HOST_NETWORK, CHECK_HOST_NETWORK},
        {"hostPID", FACT_HOST_PID, CHECK_HOST_PID},
        {"hostIPC", FACT_HOST_IPC, CHECK_HOST_IPC},
    };
    ARRAY_EACH (row, rows) {
        const struct node *node = field(reading, spec, row->key);
        if (is_on(reading, node, CHECK_BIT(row->check)))
            tell(reading, node, (struct fact){row->kind, .name = str_fmt("%s: true", row->key)});
    }
}

static void read_capability(struct reading *reading, const struct node *item) {
    const struct node *name = resolved(reading, item, CHECK_BIT(CHECK_CAPABILITIES));
    if (!name)
        return;
    const char *bare = name->text + (strncasecmp(name->text, "CAP_", 4) == 0 ? 4 : 0);
    bool odd = bare != name->text || strpbrk(bare, "abcdefghijklmnopqrstuvwxyz");
    if (odd && is_one_of(bare, default_capabilities))
        tell(reading, name,
             (struct fact){FACT_NOTE,
                           str_fmt("adds %s, a spelling that Pod Security refuses", name->text),
                           .fix = "write it in capitals, without CAP_",
                           .checks = CHECK_BIT(CHECK_CAPABILITIES), .status = STATUS_WARN});
    else
        tell(reading, name, (struct fact){FACT_CAPABILITY, .name = name->text});
}

static void read_confinement(struct reading *reading, const struct node *context, bool own_users) {
    for (const char *const *key = WORDS("seccompProfile.type", "appArmorProfile.type"); *key;
         key++) {
        const struct node *type = resolved(reading, field(reading, context, *key), UNCONFINED);
        if (is_one_of(node_text(type), WORDS("Unconfined")))
            tell(reading, type,
                 (struct fact){FACT_UNCONFINED, .name = str_fmt("%s: Unconfined", *key)});
    }
    const struct node *proc = resolved(reading, field(reading, context, "procMount"), UNCONFINED);
    if (!own_users && is_one_of(node_text(proc), WORDS("Unmasked")))
        tell(reading, proc, (struct fact){FACT_UNCONFINED, .name = "procMount: Unmasked"});
    NODE_EACH(option, map_at(reading, context, "seLinuxOptions"))
    if (str_eq(option->key, "type") ? !is_one_of(node_text(option), safe_selinux_types)
                                    : !str_eq(option->key, "level") && *node_text(option))
        tell(reading, option,
             (struct fact){FACT_UNCONFINED,
                           .name = str_fmt("seLinuxOptions.%s: %s", option->key, option->text)});
    NODE_EACH(sysctl, list_at(reading, context, "sysctls"))
    if (!is_one_of(name_of(sysctl), safe_sysctls))
        tell(reading, sysctl,
             (struct fact){FACT_NOTE, str_fmt("sets the unsafe sysctl %s", name_of(sysctl)),
                           .fix = "remove it from securityContext.sysctls", .checks = UNCONFINED,
                           .status = STATUS_WARN});
}

void read_security_context(struct reading *reading, const struct node *context, bool own_users) {
    if (!context)
        return;
    for (const char *const *key = WORDS("privileged", "windowsOptions.hostProcess"); *key; key++) {
        const struct node *node = field(reading, context, *key);
        if (is_on(reading, node, CHECK_BIT(CHECK_PRIVILEGED)))
            tell(reading, node, (struct fact){FACT_PRIVILEGED, .name = str_fmt("%s: true", *key)});
    }
    NODE_EACH(item, list_at(reading, context, "capabilities.add"))
    read_capability(reading, item);
    read_confinement(reading, context, own_users);
}

static void tell_of_secret(struct reading *reading, const struct node *at, enum check_id check,
                           const char *evidence) {
    tell(reading, at,
         (struct fact){FACT_NOTE, evidence, .fix = "give the agent only secrets that are its own",
                       .checks = CHECK_BIT(check), .status = STATUS_WARN});
}

void read_container_env(struct reading *reading, const struct node *container) {
    NODE_EACH(item, list_at(reading, container, "env")) {
        const char *value = node_text(node_member(item, "value"));
        bool stored = field(reading, item, "valueFrom.secretKeyRef");
        const char *key = node_text(field(reading, item, "valueFrom.secretKeyRef.key"));
        if (identity_of_variable(key) && !identity_of_variable(name_of(item)))
            tell(reading, item, (struct fact){FACT_VARIABLE, .name = key});
        else if (is_one_of(name_of(item), runtime_address_variables) &&
                 field(reading, item, "valueFrom"))
            tell(reading, item, (struct fact){FACT_VARIABLE, .name = name_of(item)});
        else if (*name_of(item) && (stored || *value))
            tell(reading, item,
                 (struct fact){FACT_VARIABLE, name_of(item), .value = stored ? NULL : value});
    }
    NODE_EACH(item, list_at(reading, container, "envFrom")) {
        const struct node *secret = field(reading, item, "secretRef");
        if (secret)
            tell_of_secret(
                reading, secret, CHECK_CREDENTIAL_ENV,
                str_fmt("gets every key of the Secret %s as a variable", name_of(secret)));
    }
}

static void read_node_network(struct reading *reading, const struct node *container) {
    static const char *const probes[] = {"livenessProbe", "readinessProbe", "startupProbe",
                                         "lifecycle.postStart", "lifecycle.preStop"};
    struct fact fact = {FACT_NOTE, .checks = CHECK_BIT(CHECK_HOST_NETWORK), .status = STATUS_WARN};
    NODE_EACH(port, list_at(reading, container, "ports")) {
        const struct node *number = field(reading, port, "hostPort");
        if (!number || is_off(number))
            continue;
        fact.name = str_fmt("hostPort %s listens on the node's own address", node_text(number));
        fact.fix = "use a Service instead of hostPort";
        tell(reading, number, fact);
    }
    ARRAY_EACH (probe, probes) {
        NODE_EACH(action, map_at(reading, container, *probe)) {
            const struct node *host = field(reading, action, "host");
            if (!*node_text(host))
                continue;
            fact.name =
                str_fmt("%s has the kubelet connect to %s, from the node", *probe, host->text);
            fact.fix = "remove host, so that it goes to the pod itself";
            tell(reading, host, fact);
        }
    }
}

void read_host_path(struct reading *reading, const struct node *path, const char *target,
                    bool read_only) {
    path = resolved(reading, path, MOUNT_CHECKS);
    if (path)
        tell_host_path(reading, path,
                       (struct fact){FACT_MOUNT, path_join("/", path->text), target,
                                     .traits = read_only ? FACT_READ_ONLY : 0});
}

/* A volume that nothing mounts counts as writable: a debug container can mount it. True if it
 * can be written. */
static bool read_host_volume(struct reading *reading, const struct node *spec,
                             const struct node *volume, const struct node *path) {
    const char *name = node_text(field(reading, volume, "name"));
    bool mounted = false, written = false;
    ARRAY_EACH (list, container_lists) {
        NODE_EACH(container, list_at(reading, spec, *list)) {
            NODE_EACH(mount, list_at(reading, container, "volumeMounts")) {
                if (!str_eq(node_text(field(reading, mount, "name")), name))
                    continue;
                const char *below = node_text(field(reading, mount, "subPath"));
                const char *target = node_text(node_member(mount, "mountPath"));
                bool read_only = is_on(reading, field(reading, mount, "readOnly"), 0);
                /* The kubelet follows a link in a subPath to anywhere in the volume. */
                read_host_path(reading, path, *below ? NULL : target, read_only);
                if (*below)
                    read_host_path(
                        reading,
                        node_saying(
                            path,
                            str_fmt("%s/%s", str_eq(path->text, "/") ? "" : path->text, below)),
                        target, read_only);
                mounted = true;
                written |= !read_only;
            }
        }
    }
    if (!mounted)
        read_host_path(reading, path, NULL, false);
    return written || !mounted;
}

static const struct node *host_path_of(struct reading *reading, const struct node *volume) {
    return expect(reading, field(reading, volume, "hostPath.path"), NODE_TEXT);
}

/* The runtime follows a link that an earlier container has put in the other volume's place. */
static void read_volumes_below(struct reading *reading, const struct node *spec,
                               const struct node *written) {
    const char *folder = host_path_canonical(path_join("/", written->text));
    NODE_EACH(volume, list_at(reading, spec, "volumes")) {
        const struct node *path = node_is(volume, NODE_MAP) ? host_path_of(reading, volume) : NULL;
        if (!path || !scan_spend(reading->scan, path, 20 + strlen(path->text)))
            continue;
        const char *rest = path_below(host_path_canonical(path_join("/", path->text)), folder);
        if (rest && *rest)
            tell(
                reading, path,
                (struct fact){FACT_NOTE,
                              str_fmt("%s lies in %s, where the pod can make it a link to anywhere",
                                      path->text, written->text),
                              .fix = "use one volume, with subPath",
                              .checks = CHECK_BIT(CHECK_HOST_MOUNT), .status = STATUS_FAIL});
    }
}

static void read_volume(struct reading *reading, const struct node *spec,
                        const struct node *volume) {
    const struct node *path = host_path_of(reading, volume);
    if (path && read_host_volume(reading, spec, volume, path))
        read_volumes_below(reading, spec, path);
    for (const struct credential *row = node_volumes; row->path; row++) {
        const struct node *source = field(reading, volume, row->path);
        if (source)
            tell(reading, source,
                 (struct fact){FACT_NOTE,
                               str_fmt("a volume of the kind %s: %s", row->path, row->what),
                               .fix = "use an emptyDir or a persistent volume claim",
                               .checks = CHECK_BIT(CHECK_HOST_MOUNT), .status = STATUS_FAIL});
    }
    const struct node *secret = field(reading, volume, "secret.secretName");
    if (secret)
        tell_of_secret(reading, secret, CHECK_CREDENTIAL_FILE,
                       str_fmt("mounts the Secret %s", node_text(secret)));
    NODE_EACH(source, list_at(reading, volume, "projected.sources"))
    if ((secret = field(reading, source, "secret")))
        tell_of_secret(reading, secret, CHECK_CREDENTIAL_FILE,
                       str_fmt("mounts the Secret %s", name_of(secret)));
    const struct node *driver = field(reading, volume, "csi.driver");
    if (str_after(node_text(driver), "secrets-store."))
        tell_of_secret(reading, driver, CHECK_CREDENTIAL_FILE,
                       "mounts secrets from a secret store");
}

void read_pod_account(struct reading *reading, const struct node *spec, const char *space) {
    check_set affected = CHECK_BIT(CHECK_SERVICE_ACCOUNT);
    const struct node *name = field(reading, spec, "serviceAccountName");
    if (!*node_text(name))
        name = field(reading, spec, "serviceAccount");
    const struct node *automount = field(reading, spec, "automountServiceAccountToken");
    const struct node *at = automount ? automount : name ? name : spec;
    enum token token = is_on(reading, automount, affected) ? TOKEN_MOUNTED
                       : is_off(automount)                 ? TOKEN_NOT_MOUNTED
                                                           : TOKEN_AS_ACCOUNT_SAYS;
    NODE_EACH(volume, list_at(reading, spec, "volumes")) {
        NODE_EACH(source, list_at(reading, volume, "projected.sources")) {
            const struct node *projected = member(reading, source, "serviceAccountToken");
            const char *audience = node_text(field(reading, projected, "audience"));
            if (strstr(audience, "sts.amazonaws.com") || strstr(audience, "AzureADTokenExchange") ||
                strstr(audience, "iam.googleapis.com") || str_ends(audience, ".svc.id.goog"))
                note(reading, projected, CHECK_SERVICE_ACCOUNT, STATUS_FAIL,
                     str_fmt("mounts a token that %s exchanges for a cloud identity", audience));
            else if (projected)
                token = TOKEN_MOUNTED, at = projected;
        }
    }
    if (!name || resolved(reading, name, affected))
        accounts_add_pod(reading, at, space, *node_text(name) ? node_text(name) : "default", token);
}

static void read_pod_metadata(struct reading *reading, const struct node *holder) {
    for (const char *const *key = WORDS("metadata.annotations", "metadata.labels"); *key; key++) {
        NODE_EACH(entry, map_at(reading, holder, *key)) {
            const char *identity = cloud_identity_of(entry);
            if (identity)
                tell(reading, entry,
                     (struct fact){FACT_NOTE, str_fmt("the pod gets %s", identity),
                                   .fix = "remove it from the agent's pod",
                                   .checks = CHECK_BIT(CHECK_SERVICE_ACCOUNT),
                                   .status = STATUS_FAIL});
            const char *value = node_text(entry);
            if ((strstr(entry->key, "apparmor.security.beta.kubernetes.io/") ||
                 strstr(entry->key, "seccomp.security.alpha.kubernetes.io/")) &&
                *value && !str_ends(value, "/default") && !str_after(value, "localhost/"))
                tell(reading, entry,
                     (struct fact){FACT_UNCONFINED, .name = str_fmt("%s: %s", entry->key, value)});
        }
    }
}

// NOLINTNEXTLINE(misc-no-recursion): the parsers bound the nesting
void read_unrendered_keys(struct reading *reading, const struct node *node) {
    const char *const *free_form = WORDS("metadata", "nodeSelector", "matchLabels", "selector",
                                         "resources", "volumeAttributes");
    NODE_EACH(child, node) {
        if (!scan_spend(reading->scan, child, 1))
            return;
        if (child->key && is_unrendered(child->key))
            unknown(reading, child, CONTAINER_CHECKS,
                    "a key is a placeholder that is not rendered");
        else if (child->first && !(child->key && is_one_of(child->key, free_form)))
            read_unrendered_keys(reading, child);
    }
}

void read_pod(struct reading *reading, const struct node *spec, const struct node *holder,
              const char *space) {
    bool own_users = is_off(field(reading, spec, "hostUsers"));
    read_host_namespaces(reading, spec);
    read_security_context(reading, map_at(reading, spec, "securityContext"), own_users);
    read_pod_metadata(reading, holder);
    ARRAY_EACH (list, container_lists) {
        NODE_EACH(item, list_at(reading, spec, *list)) {
            const struct node *container = expect(reading, item, NODE_MAP);
            reading->via = str_fmt("container %.100s", name_of(container));
            read_security_context(reading, map_at(reading, container, "securityContext"),
                                  own_users);
            read_container_env(reading, container);
            read_node_network(reading, container);
            reading->via = NULL;
        }
    }
    NODE_EACH(volume, list_at(reading, spec, "volumes"))
    read_volume(reading, spec, expect(reading, volume, NODE_MAP));
    read_pod_account(reading, spec, space);
}
