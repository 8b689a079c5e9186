/* Finds the pods in a Kubernetes object of any kind, by their shape. */
#include "base/path.h"
#include "scan/kubernetes/accounts.h"
#include "scan/kubernetes/pod.h"
#include "scan/readers.h"

/* Their content describes or constrains pods, and runs none. */
static const char *const *const descriptive_groups =
    WORDS("apiextensions.k8s.io", "admissionregistration.k8s.io", "policy", "kyverno.io",
          "policies.kyverno.io", "constraints.gatekeeper.sh", "templates.gatekeeper.sh",
          "security.openshift.io");

/* Where the built-in kinds keep their pod. */
static const struct {
    const char *const *kinds;
    const char *holder;
} builtin[] = {
    {WORDS("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job"),
     "spec.template"},
    {WORDS("CronJob"), "spec.jobTemplate.spec.template"},
    {WORDS("PodTemplate"), "template"},
};

static const char *text_in(const struct node *map, const char *key) {
    return node_text(node_member(map, key));
}

static bool has_containers(const struct node *map) {
    for (const char *const *key = WORDS("containers", "initContainers", "ephemeralContainers");
         *key; key++)
        if (node_is(node_member(map, *key), NODE_LIST) &&
            node_is(node_first(node_member(map, *key)), NODE_MAP))
            return true;
    return false;
}

/* Operators spread a pod's fields over their own resources: Argo's `container`, Tekton's `steps`,
 * Prometheus' `spec.hostNetwork`. A field of another shape means something else there. */
static void read_loose_fields(struct reading *reading, const struct node *map, const char *space) {
    NODE_EACH(child, map) {
        const char *key = child->key;
        struct node alone = {.kind = NODE_MAP, .file = map->file, .line = map->line};
        if (child->kind == NODE_TEXT && str_after(key, "host")) {
            alone.first = node_copy(child);
            read_host_namespaces(reading, &alone);
        }
        if (child->kind == NODE_MAP &&
            (str_eq(key, "securityContext") || str_ends(key, "SecurityContext")))
            read_security_context(reading, child, false);
        else if (child->kind == NODE_TEXT && str_eq(key, "privileged") && map->key &&
                 !strcasestr(map->key, "securityContext") && is_on(reading, child, 0))
            tell(reading, child, (struct fact){FACT_PRIVILEGED, .name = "privileged: true"});
        else if (child->kind == NODE_MAP && str_eq(key, "hostPath"))
            read_host_path(reading, field(reading, child, "path"), NULL, false);
        else if (child->kind == NODE_LIST && str_eq(key, "env") && node_is(child->first, NODE_MAP))
            read_container_env(reading, map);
        else if (child->kind == NODE_TEXT && str_eq(key, "serviceAccountName"))
            read_pod_account(reading, map, space);
        else if (child->kind == NODE_TEXT && str_eq(key, "podSpecPatch"))
            unknown(reading, child, CONTAINER_CHECKS,
                    "podSpecPatch changes the pod when it starts");
    }
}

static void read_object(const struct document *document, const struct node *object);

static bool is_object(const struct node *node) {
    return *text_in(node, "kind") &&
           (node_member(node, "apiVersion") || node_member(node, "metadata"));
}

static void search(const struct document *document, struct reading *reading,
                   const struct node *node, const struct node *parent, const char *space) {
    if (!scan_spend(reading->scan, node, 1))
        return;
    if (parent && is_object(node) && node_member(node, "metadata")) {
        read_object(document, node); /* in a List, a Template or an operator's bundle */
        return;
    }
    bool is_pod = has_containers(node);
    if (is_pod) {
        reading->workload.examined = CONTAINER_CHECKS;
        read_unrendered_keys(reading, node);
        read_pod(reading, node, parent, space);
    } else if (node->kind == NODE_MAP) {
        read_loose_fields(reading, node, space);
    }
    const char *const *passed =
        !parent  ? WORDS("metadata", "status")
        : is_pod ? WORDS("containers", "initContainers", "ephemeralContainers", "volumes")
                 : NULL;
    NODE_EACH(child, node)
    if (child->first && !(passed && is_one_of(child->key, passed)))
        search(document, reading, child, node, space);
}

/* What is deployed in the end is made from these by another program. */
static const char *rendered_by(const struct node *object, const char *kind, const char *group) {
    if (is_one_of(kind, WORDS("Kustomization", "Component")) && !node_member(object, "spec")) {
        for (const char *const *key = WORDS("patches", "patchesJson6902", "patchesStrategicMerge",
                                            "helmCharts", "components", "transformers",
                                            "generators", "replacements", "resources", "bases");
             *key; key++)
            if (node_first(node_member(object, *key)))
                return "kustomize build";
    }
    if (is_one_of(kind, WORDS("HelmRelease", "HelmChart")) ||
        (str_eq(group, "argoproj.io") && str_after(kind, "Application")))
        return "helm template";
    return str_eq(group, "kustomize.toolkit.fluxcd.io") ? "kustomize build" : NULL;
}

/* A kustomization that only lists files beside it adds nothing to a scan of their folder. */
static bool only_lists_scanned_files(const struct document *document, const struct node *object) {
    NODE_EACH(setting, object) {
        if (!is_one_of(setting->key, WORDS("resources", "bases"))) {
            if (setting->first &&
                !is_one_of(setting->key, WORDS("metadata", "images", "labels", "commonLabels",
                                               "configMapGenerator", "secretGenerator",
                                               "generatorOptions", "replicas")))
                return false;
            continue;
        }
        NODE_EACH(item, setting) {
            struct source source = source_beside(document->source, node_text(item));
            if (!path_within(source.path, path_parent(document->source->path)) ||
                !source_exists(&source) ||
                !(is_scanned_name(source.path) ||
                  source_exists(&(struct source){.path = str_fmt("%s/.", source.path)})))
                return false;
        }
    }
    return !document->named && !node_member(object, "spec");
}

static void read_builtin(struct reading *reading, const struct node *holder, const char *space) {
    const struct node *spec = map_at(reading, holder, "spec");
    if (!spec)
        return;
    reading->workload.examined = CONTAINER_CHECKS;
    read_pod(reading, spec, holder, space);
}

static bool is_kustomization_name(const char *path) {
    return is_one_of(path_name(path),
                     WORDS("kustomization.yaml", "kustomization.yml", "Kustomization"));
}

static void read_object(const struct document *document, const struct node *object) {
    const struct node *metadata = node_member(object, "metadata");
    const char *name = text_in(metadata, node_member(metadata, "name") ? "name" : "generateName");
    struct reading reading = reading_begin(document->scan, RUNTIME_KUBERNETES, NULL);
    reading.workload.examined = 0;
    reading.dialect = DIALECT_TEMPLATE;
    const char *kind = node_text(field(&reading, object, "kind"));
    const char *version = node_text(field(&reading, object, "apiVersion"));
    const char *group = strchr(version, '/') ? keep_copy(version, strcspn(version, "/")) : "";
    if (!*kind)
        kind = is_kustomization_name(document->source->path) ? "Kustomization" : "item";
    reading.workload.name = str_trim(str_fmt("%.60s %.200s", kind, name));
    const char *space = namespace_of(&reading, object),
               *renderer = rendered_by(object, kind, group);
    const char *holder = NULL;
    ARRAY_EACH (row, builtin)
        if (is_one_of(kind, row->kinds) && !strchr(group, '.'))
            holder = row->holder;

    if (renderer && !only_lists_scanned_files(document, object))
        unknown(&reading, object, CONTAINER_CHECKS,
                str_fmt("its pods are not rendered: scan the output of `%s`", renderer));
    if (holder || (str_eq(kind, "Pod") && !*group))
        read_unrendered_keys(&reading, object);
    if (holder)
        read_builtin(&reading, map_at(&reading, object, holder), space);
    else if (str_eq(kind, "Pod") && !*group)
        read_builtin(&reading, object, space);
    else if (str_eq(kind, "PersistentVolume"))
        read_host_path(&reading, field(&reading, object, "spec.local.path"), NULL, false);
    bool is_read = holder || (str_eq(kind, "Pod") && !*group) ||
                   is_one_of(group, descriptive_groups) ||
                   (!*group && is_one_of(kind, WORDS("ConfigMap", "Secret")));
    if (!is_read && !accounts_read(&reading, object, kind))
        search(document, &reading, object, NULL, space);
    /* kubectl applies the items of whatever has some. */
    NODE_EACH(item, is_read ? node_member(object, "items") : NULL)
    search(document, &reading, item, object, space);
    reading_end(&reading);
}

static bool fits(const struct document *document) {
    const struct node *root = document->root;
    return is_object(root) || str_eq(text_in(root, "kind"), "Kustomization") ||
           is_kustomization_name(document->source->path) ||
           (node_member(root, "kind") && (node_member(root, "spec") || node_member(root, "items")));
}

static void read_document(const struct document *document) {
    read_object(document, document->root);
}

const struct reader_kind kubernetes_reader = {fits, read_document};
