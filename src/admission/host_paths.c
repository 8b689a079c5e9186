/* The rules of checks/rules_paths.c, for hostPath volumes. In CEL every path is clean and ends in a
 * slash, so that "lies in" is startsWith. */
#include "admission/rules.h"
#include "base/buf.h"
#include "catalog/host_access.h"
#include "catalog/triggers.h"

#define ANY_HOME "/home/user"
#define ANY_RUN "/run/user/0"

/* CEL has no loop. A path that is still an alias after these is refused. */
enum {
    RESPELLINGS = 4
};

/* Adds nothing for a row that starts with a variable. */
static void add_path(strings *paths, const char *path) {
    const char *rest = NULL;
    if ((rest = str_after(path, "~")))
        path = str_fmt(ANY_HOME "%s", rest);
    else if ((rest = str_after(path, "$RUN")))
        path = str_fmt(ANY_RUN "%s", rest);
    if (*path == '/')
        strings_add_once(paths, str_fmt("%s/", path));
}

static const char *paths_of(const struct credential *rows) {
    strings paths = {0};
    for (; rows->path; rows++)
        add_path(&paths, rows->path);
    return cel_list(&paths);
}

static const char *paths_at_risk(enum host_path_risk risk) {
    strings paths = {0};
    for (const struct host_path *row = host_paths; row->path; row++)
        if (row->risk == risk)
            add_path(&paths, row->path);
    return cel_list(&paths);
}

/* A shell pattern as a regular expression, without a backslash. `any` is what "?" matches. */
static const char *regex_of(const char *pattern, const char *any) {
    AUTO_BUF struct buf regex = {0};
    for (; *pattern; pattern++) {
        if (*pattern == '*' || *pattern == '?')
            buf_printf(&regex, "%s%s", any, *pattern == '*' ? "*" : "");
        else
            buf_printf(&regex, strchr(".+$(){}|", *pattern) ? "[%c]" : "%c", *pattern);
    }
    return buf_keep(&regex);
}

static const char *any_pattern(const struct credential *rows, bool of_name) {
    strings choices = {0};
    for (; rows->path; rows++)
        VEC_PUSH(&choices, regex_of(rows->path, of_name ? "[^/]" : "."));
    return str_fmt("'(?s)%s(' + %s.join('|') + ')/$'", of_name ? "/" : "^", cel_list(&choices));
}

static const char *key_folder_pattern(void) {
    strings choices = {0};
    for (const struct key_folder *row = key_folders; row->name; row++) {
        VEC_PUSH(&choices, regex_of(str_fmt("%s/", row->name), ""));
        if (*row->sign)
            VEC_PUSH(&choices, regex_of(str_fmt("%s/%s/", row->name, row->sign), ""));
    }
    VEC_PUSH(&choices, "[.]ssh/id_.*");
    return str_fmt("'(?s)/(' + %s.join('|') + ')$'", cel_list(&choices));
}

/* An automatic trigger, or a folder that would hold one under a fixed name, as .cargo does. */
static const char *trigger_pattern(void) {
    strings choices = {0};
    for (const struct trigger *row = triggers; row->pattern; row++) {
        if (!trigger_is_automatic(row))
            continue;
        const char *regex = regex_of(row->pattern, "[^/]");
        strings_add_once(&choices, str_ends(row->pattern, "/") ? regex : str_fmt("%s/$", regex));
        for (const char *end = row->pattern; (end = strchr(end, '/')) && *++end;)
            strings_add_once(
                &choices,
                str_fmt("%s$",
                        regex_of(keep_copy(row->pattern, (size_t)(end - row->pattern)), "[^/]")));
    }
    return str_fmt("'(?i)/(' + %s.join('|') + ')'", cel_list(&choices));
}

static const char *aliases(void) {
    strings pairs = {0};
    for (const struct path_spelling *row = path_spellings; row->from; row++)
        VEC_PUSH(&pairs, str_fmt("['^%s/', '%s/']", regex_of(row->from, "[^/]"), row->to));
    return str_fmt("[%s]", strings_join(&pairs, ",\n "));
}

/* Rewrites the start of each path by the first row that fits. */
static const char *respelled_by(const char *table) {
    return str_fmt("\n    .map(p, (variables.%s.filter(a, p.matches(a[0]))"
                   ".map(a, a[1] + p.substring(size(p.find(a[0])))) + [p])[0])",
                   table);
}

/* For each container, its [source, target, mode]s; then each whole volume, since a subPath can
 * be a link. One that nothing mounts yet is writable. The lists stay nested from here on, since
 * older servers cannot flatten them. */
static const char written_mounts[] =
    "variables.containers.map(c, c.?volumeMounts.orValue([])\n"
    "  .filter(m, variables.hostVolumes.exists(v, v.name == m.name))\n"
    "  .map(m, [string(variables.hostVolumes.filter(v, v.name == m.name)[0].hostPath.path) +\n"
    "             (m.?subPath.orValue('') == '' ? '' : '/' + m.subPath),\n"
    "           string(m.mountPath), m.?readOnly.orValue(false) ? 'ro' : 'rw'])) +\n"
    "[variables.hostVolumes.map(v, [string(v.hostPath.path), '',\n"
    "  variables.containers.exists(c, c.?volumeMounts.orValue([]).exists(m, m.name == v.name)) &&\n"
    "  variables.containers.all(c, c.?volumeMounts.orValue([]).all(m,\n"
    "    m.name != v.name || m.?readOnly.orValue(false))) ? 'ro' : 'rw'])]";

static const char *mounts(void) {
    AUTO_BUF struct buf text = {0};
    buf_add_str(&text, "variables.writtenMounts.map(group, group.map(m,\n"
                       "  [[m[0], m[1]]\n"
                       "    .map(p, '/' + p.split('/').filter(s, s != '' && s != '.')"
                       ".map(s, s + '/').join(''))");
    for (unsigned round = 0; round < RESPELLINGS; round++)
        buf_add_str(&text, respelled_by("aliases"));
    buf_printf(&text,
               "%s\n  ].map(ends, {'written': m[0], 'path': ends[0], 'target': ends[1], "
               "'mode': m[2]})[0]))",
               respelled_by("homes"));
    return buf_keep(&text);
}

#define HOLDS(list) "variables." list ".exists(r, r.startsWith(m.path))"
#define LIES_IN(list) "variables." list ".exists(r, m.path.startsWith(r))"
#define TOUCHES(list) "variables." list ".exists(r, r.startsWith(m.path) || m.path.startsWith(r))"
#define NAMED(pattern) "[m.path, m.target].exists(p, p.matches(variables." pattern "))"
#define MOUNTS_WHERE(test)                                                                         \
    "variables.mounts.map(group, group.filter(m,\n  " test "\n"                                    \
    ").map(m, 'hostPath ' + m.written).join(', ')).filter(text, text != '')"
#define USE_A_CLAIM "use an emptyDir or a PersistentVolumeClaim"

/* clang-format off */
static const struct cel_rule mount_rules[] = {
    {CHECK_RUNTIME_SOCKET,
     MOUNTS_WHERE(TOUCHES("runtimeSockets") " ||\n  "
                  "m.target in variables.runtimeSockets ||\n  "
                  NAMED("runtimeSocketNames")),
     "is or holds the socket of a container runtime", "remove it, since readOnly does not stop a connection"},
    {CHECK_AGENT_SOCKET,
     MOUNTS_WHERE(TOUCHES("agentSockets") " ||\n  "
                  "variables.agentSockets.exists(r, m.target.startsWith(r)) ||\n  "
                  NAMED("agentSocketNames")),
     "is or holds a socket that acts for a user of the node", "remove it, since readOnly does not stop a connection"},
    {CHECK_HOST_MOUNT,
     MOUNTS_WHERE("m.path.contains('/../') || variables.aliases.exists(a, m.path.matches(a[0])) ||\n  "
                  "m.path.matches(variables.devices) ||\n  "
                  "!(m.mode == 'ro' && " LIES_IN("harmlessToRead") ") && (\n    "
                  HOLDS("tooMuchAsAWhole") " ||\n    "
                  TOUCHES("tooMuchInAnyPart") " ||\n    "
                  "m.mode == 'rw' && " TOUCHES("unsafeToWrite") ")"),
     "is a sensitive part of the node", USE_A_CLAIM},
    {CHECK_HOST_MOUNT,
     "variables.wholeVolumes.filter(m, variables.wholeVolumes.exists(w,\n"
     "  w.mode == 'rw' && w.path != m.path && m.path.startsWith(w.path)\n"
     ")).map(m, 'hostPath ' + m.written)",
     "lies in a writable one, where it could be made a link", "use one volume, with subPath"},
    {CHECK_WRITABLE_TRIGGER,
     MOUNTS_WHERE("m.mode == 'rw' && (m.path.matches('(?i)/[.]git/') ||\n    "
                  "!m.path.startsWith('" ANY_HOME "/.') &&\n    "
                  "m.path.replace('/.claude/worktrees/', '/').matches(variables.triggers))"),
     "is run by git, an editor or an agent on the node", "mount it read-only"},
    {CHECK_CREDENTIAL_FILE,
     MOUNTS_WHERE("(" TOUCHES("credentials") " ||\n   m.path.matches(variables.keyFolders)) &&\n  "
                  "m.path != '" ANY_HOME "/.ssh/known_hosts/' && !m.path.endsWith('.pub/')"),
     "is or holds credentials of the node", USE_A_CLAIM},
};
/* clang-format on */

void cel_add_host_paths(struct cel_policy *policy) {
    const struct cel_variable variables[] = {
        {"runtimeSockets", paths_of(runtime_sockets)},
        {"runtimeSocketNames", any_pattern(runtime_socket_names, true)},
        {"agentSockets", paths_of(agent_sockets)},
        {"agentSocketNames", any_pattern(agent_socket_names, false)},
        {"devices", any_pattern(dangerous_devices, false)},
        {"credentials", paths_of(credentials)},
        {"keyFolders", key_folder_pattern()},
        {"triggers", trigger_pattern()},
        {"harmlessToRead", paths_at_risk(HOST_PATH_HARMLESS)},
        {"unsafeToWrite", paths_at_risk(HOST_PATH_WRITTEN)},
        {"tooMuchAsAWhole", paths_at_risk(HOST_PATH_WHOLE)},
        {"tooMuchInAnyPart", paths_at_risk(HOST_PATH_ANY)},
        {"aliases", aliases()},
        {"homes",
         "[['^/(home/[^/]+|root)/', '" ANY_HOME "/'], ['^/run/user/[^/]+/', '" ANY_RUN "/']]"},
        {"hostVolumes", "variables.volumes.filter(v, has(v.hostPath))"},
        {"writtenMounts", written_mounts},
        {"mounts", mounts()},
        {"wholeVolumes", "variables.mounts[size(variables.containers)]"},
    };
    ARRAY_EACH (variable, variables)
        VEC_PUSH(&policy->variables, *variable);
    ARRAY_EACH (rule, mount_rules)
        VEC_PUSH(&policy->rules, *rule);
}
