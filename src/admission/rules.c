#include "admission/rules.h"

#include "base/buf.h"
#include "catalog/host_access.h"

enum {
    LINE_WIDTH = 88
};

const char *cel_list(const strings *items) {
    AUTO_BUF struct buf text = {0};
    size_t line_start = 0;
    VEC_EACH (item, items) {
        bool wraps = text.size - line_start + strlen(*item) > LINE_WIDTH;
        buf_add_str(&text, !text.size ? "" : wraps ? ",\n " : ", ");
        line_start = wraps ? text.size : line_start;
        buf_printf(&text, "'%s'", *item);
    }
    return str_fmt("[%s]", buf_str(&text));
}

/* dyn() keeps the server from checking each branch against every kind's schema. */
const char *cel_pod_spec(const char *object) {
    return str_fmt("[dyn(%s)].map(o,\n"
                   "  request.kind.kind == 'Pod' ? o.spec :\n"
                   "  request.kind.kind == 'PodTemplate' ? o.template.spec :\n"
                   "  request.kind.kind == 'CronJob' ? o.spec.jobTemplate.spec.template.spec :\n"
                   "  o.spec.template.spec)[0]",
                   object);
}

static const char *dangerous_capabilities(void) {
    strings names = {0};
    VEC_PUSH(&names, "ALL");
    for (const struct capability *row = capabilities; row->name; row++)
        if (row->risk == CAPABILITY_DANGEROUS)
            VEC_PUSH(&names, row->name);
    return cel_list(&names);
}

static const char *daemon_variables(void) {
    strings names = {0};
    for (const char *const *name = runtime_address_variables; *name; name++)
        VEC_PUSH(&names, *name);
    return cel_list(&names);
}

static const char *volumes_of_the_node(void) {
    strings tests = {0};
    for (const struct credential *row = node_volumes; row->path; row++)
        VEC_PUSH(&tests, str_fmt("has(v.%s)", row->path));
    return str_fmt("variables.volumes.filter(v,\n  %s)", strings_join(&tests, " ||\n  "));
}

#define HOST_NAMESPACE(check, key, what)                                                           \
    {                                                                                              \
        check, "variables.pod.?" key ".orValue(false) ? ['" key "'] : []",                         \
            "shares the " what " of the node", "remove it"                                         \
    }

static const struct cel_rule setting_rules[] = {
    {CHECK_PRIVILEGED,
     "variables.containers.filter(c,\n"
     "  c.?securityContext.?privileged.orValue(false) ||\n"
     "  c.?securityContext.?windowsOptions.?hostProcess.orValue(false) ||\n"
     "  variables.pod.?securityContext.?windowsOptions.?hostProcess.orValue(false)\n"
     ").map(c, 'container ' + c.name)",
     "is privileged", "remove privileged and hostProcess"},
    {CHECK_CAPABILITIES,
     "variables.containers.map(c,\n"
     "  c.?securityContext.?capabilities.?add.orValue([]).filter(a,\n"
     "    a.matches('[^ -~]') ||\n" /* runtimes turn some such letters into S and I */
     "    variables.dangerousCapabilities.exists(d, a.upperAscii() in [d, 'CAP_' + d])\n"
     "  ).map(a, a + ' in container ' + c.name).join(', ')\n"
     ").filter(text, text != '')",
     "is a way out of the container", "remove it from capabilities.add"},
    HOST_NAMESPACE(CHECK_HOST_NETWORK, "hostNetwork", "network"),
    HOST_NAMESPACE(CHECK_HOST_PID, "hostPID", "processes"),
    HOST_NAMESPACE(CHECK_HOST_IPC, "hostIPC", "IPC objects"),
    {CHECK_RUNTIME_SOCKET,
     "variables.containers.filter(c, c.?env.orValue([]).exists(e,\n"
     "  e.name in variables.daemonVariables &&\n"
     "  (has(e.valueFrom) || !e.?value.orValue('').matches('^(unix:|/|$)'))\n"
     ")).map(c, 'container ' + c.name)",
     "is pointed at a container daemon on the network", "remove the variable"},
    {CHECK_HOST_MOUNT, "variables.nodeVolumes.map(v, 'volume ' + v.name)",
     "is fetched with the network and the rights of the node",
     "use an emptyDir or a PersistentVolumeClaim"},
    /* The server has added the token's volume to a pod by now, but not to a template. There, an
     * account of its own may turn the token off, so the decision waits for the pod. */
    {CHECK_SERVICE_ACCOUNT,
     "variables.volumes.filter(v,\n"
     "  v.?projected.?sources.orValue([]).exists(s, has(s.serviceAccountToken))\n"
     ").map(v, 'volume ' + v.name) +\n"
     "(variables.pod.?automountServiceAccountToken.orValue(request.kind.kind != 'Pod' &&\n"
     "  variables.pod.?serviceAccountName.orValue('') in ['', 'default']) ? ['the pod'] : [])",
     "gets a service-account token",
     "set automountServiceAccountToken: false, and project no token"},
};

struct cel_policy cel_policy_make(void) {
    struct cel_policy policy = {0};
    const struct cel_variable variables[] = {
        {"pod", cel_pod_spec("object")},
        {"containers", "variables.pod.?containers.orValue([]) +\n"
                       "variables.pod.?initContainers.orValue([]) +\n"
                       "variables.pod.?ephemeralContainers.orValue([])"},
        {"volumes", "variables.pod.?volumes.orValue([])"},
        {"nodeVolumes", volumes_of_the_node()},
        {"dangerousCapabilities", dangerous_capabilities()},
        {"daemonVariables", daemon_variables()},
    };
    ARRAY_EACH (variable, variables)
        VEC_PUSH(&policy.variables, *variable);
    cel_add_host_paths(&policy);
    ARRAY_EACH (rule, setting_rules)
        VEC_PUSH(&policy.rules, *rule);
    return policy;
}
