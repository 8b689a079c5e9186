/* Credentials that can be read, in files and in environments. No value leaves this file's facts:
 * the rules print only names. */
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "catalog/host_access.h"
#include "checks/rules.h"
#include "configs/secrets/redact.h"
#include "verify/probe/look.h"

enum {
    CONTENT_MAX = 256 << 10,
    ENVIRONMENT_MAX = 2 << 20,
};

/* Files in credential folders that hold no secret. */
static const char *const public_names[] = {
    "*.pub",
    "*/known_hosts*",
    "*/authorized_keys*",
    "*/.ssh/config",
    "*.crt",
    "*.lock",
    "*snakeoil*",
    "*/pubring.*",
    "*/trustdb.gpg",
    "*/.gnupg/*.conf",
    "*/.kube/*cache/*",
    "*/cli-plugins/*",
    "*/.docker/buildx/*",
    "*/.docker/contexts/meta/*",
    "*/logs/*",
    "*/namespace",
};

/* Settings that may or may not hold a login, so that their content decides. */
static const char *const mixed_names[] = {
    "/etc/*",          "*/.npmrc",         "*/.yarnrc.yml",      "*/pnpm/rc",    "*/.bunfig.toml",
    "*/.pypirc",       "*/.bundle/config", "*/.m2/settings.xml", "*.properties", "*/.docker/*.json",
    "*/.aws/config",   "*/NuGet.Config",   "*/.terraformrc",     "*_history",    "*/.claude.json",
    "*/gh/config.yml", "*/.my.cnf",
};

/* What shows a secret in those, beyond what the scanner for configs knows. */
static const char *const secret_signs[] = {":$1$",
                                           ":$2",
                                           ":$5$",
                                           ":$6$",
                                           ":$7$",
                                           ":$y$",
                                           ":$gy$",
                                           "<password>",
                                           "ClearTextPassword",
                                           "PrivateKey",
                                           "psk=",
                                           "\npassword ",
                                           " password ",
                                           "client-key-data"};

static const struct credential service_accounts[] = {
    {"/run/secrets/kubernetes.io/serviceaccount/token", "a Kubernetes service account's token"},
    {"/run/secrets/eks.amazonaws.com/serviceaccount/token", "an OIDC token for an AWS role"},
    {"/run/secrets/pods.eks.amazonaws.com/serviceaccount/eks-pod-identity-token",
     "a token for an AWS role"},
    {"/run/secrets/azure/tokens/azure-identity-token", "an OIDC token for Azure"},
};

static bool matches(const char *const *patterns, size_t count, const char *path) {
    while (count-- > 0)
        if (fnmatch(patterns[count], path, 0) == 0)
            return true;
    return false;
}

/* Only opening it asks Landlock and AppArmor too. `name` is its path on the host. */
static bool gives_a_secret(const char *path, const char *name) {
    struct stat info;
    if (matches(public_names, COUNT(public_names), name) || stat(path, &info) < 0 ||
        !S_ISREG(info.st_mode) || info.st_size == 0)
        return false;
    int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    AUTO_CLOSE int file = shortage_watch(open(path, flags | O_NOATIME));
    if (file < 0 && (file = shortage_watch(open(path, flags))) < 0)
        return false;
    bool by_name = str_after(name, "/etc/") && (str_ends(name, "key") || str_ends(name, "keytab"));
    if (by_name ||
        (!matches(mixed_names, COUNT(mixed_names), name) && !is_env_file_name(path_name(name))))
        return true;
    AUTO_BUF struct buf text = {0};
    if (read_all(file, CONTENT_MAX, &text) < 0)
        return true;
    ARRAY_EACH (sign, secret_signs)
        if (memmem(buf_str(&text), text.size, *sign, strlen(*sign)))
            return true;
    return holds_secret(name, buf_str(&text), text.size);
}

static const char *account_at(const char *path) {
    ARRAY_EACH (row, service_accounts)
        if (str_ends(path, row->path))
            return row->what;
    return NULL;
}

struct secret_search {
    const char *folder, *name; /* inside, and on the host */
    const char *found;
};

static bool visit_secret(struct tree_walk *walk, const char *path, unsigned char type) {
    struct secret_search *search = walk->context;
    /* The kubelet's "..data" folders repeat what their links show. */
    if (search->found || str_after(path_name(path), "..") || account_at(path))
        return false;
    if (type != DT_DIR &&
        gives_a_secret(path, path_join(search->name, path_below(path, search->folder))))
        search->found = str_dup(path);
    return true;
}

static void look_at_place(struct scene *scene, const char *inside,
                          const struct credential_place *place, strings *told) {
    struct secret_search search = {inside, place->row[0] == '/' ? place->row : place->path, NULL};
    if (!may(inside, F_OK) || account_at(inside))
        return;
    if (gives_a_secret(inside, search.name))
        search.found = inside;
    else
        tree_walk(&(struct tree_walk){4, 60, .visit = visit_secret, &search}, inside);
    if (!search.found || strings_have(told, search.found))
        return;
    VEC_PUSH(told, search.found);
    bool is_account = strstr(place->what, "OIDC") || strstr(place->what, "role");
    workload_add(scene->workload, (struct fact){is_account ? FACT_SERVICE_ACCOUNT : FACT_CREDENTIAL,
                                                .name = search.found, place->what,
                                                str_eq(place->what, OWN_SECRETS) ? FACT_MINOR : 0});
}

credential_places credential_places_for(const strings *homes) {
    credential_places places = {0};
    for (const struct credential *row = credentials; row->path; row++) {
        strings paths = expand_everywhere(homes, row->path);
        VEC_EACH (path, &paths)
            VEC_PUSH(&places, (struct credential_place){*path, row->path, row->what});
    }
    strings logins = expand_everywhere(homes, "$RUN/containers/auth.json");
    VEC_EACH (path, &logins)
        VEC_PUSH(&places, (struct credential_place){*path, "", "container registry logins"});
    for (const struct credential *row = credential_path_variables; row->path; row++) {
        strings paths = str_split(getenv(row->path) ?: "", ':');
        VEC_EACH (path, &paths)
            if (**path == '/')
                VEC_PUSH(&places, (struct credential_place){path_clean(*path), "", row->what});
    }
    return places;
}

/* A mount of a credential, or of a part of one, at any path. */
static void look_at_mount(struct scene *scene, const struct mount_entry *mount, strings *told) {
    const char *start = strstr(mount->root, "/.");
    const char *name = mount->host ? host_path_canonical(mount->host) : NULL;
    if (!name && start && mount_may_be_hosts(scene, mount))
        name = str_fmt("~%s", start);
    for (const struct credential *row = credentials; name && row->path; row++) {
        const char *rest = path_below(row->path, name);
        struct credential_place place = {rest ? row->path : name, "", row->what};
        if (rest || path_within(name, row->path))
            look_at_place(scene, path_join(mount->point, rest ? rest : ""), &place, told);
    }
    /* The kubelet keeps projected tokens and secrets in memory, wherever they are mounted. */
    const char *token = path_join(mount->point, "token");
    if (mount_is_memory(mount) && may(path_join(mount->point, "..data"), F_OK)) {
        if (!account_at(token) && gives_a_secret(token, token))
            workload_add(scene->workload,
                         (struct fact){FACT_SERVICE_ACCOUNT, .name = token, "a projected token"});
        else if (!account_at(token))
            look_at_place(scene, mount->point,
                          &(struct credential_place){mount->point, "", "a mounted secret"}, told);
    }
}

void look_at_credentials(struct scene *scene) {
    strings told = {0};
    credential_places places = credential_places_for(&scene->homes);
    VEC_EACH (mark, &scene->brief->landmarks)
        if (mark->kind == LANDMARK_CREDENTIAL)
            VEC_PUSH(&places, (struct credential_place){mark->path, "", mark->what});
    VEC_EACH (place, &places) {
        look_at_place(scene, place->path, place, &told);
        strings seen = scene_sightings(scene, place->path);
        VEC_EACH (inside, &seen)
            if (!str_eq(*inside, place->path))
                look_at_place(scene, *inside, place, &told);
    }
    VEC_EACH (mount, &scene->mounts)
        if (!mount->host || !str_eq(mount->host, mount->point) || mount_is_memory(mount) ||
            scene->enclosure == ENCLOSURE_CONTAINER)
            look_at_mount(scene, mount, &told);
    ARRAY_EACH (row, service_accounts) {
        const char *path = gives_a_secret(row->path, "") ? row->path : str_fmt("/var%s", row->path);
        if (gives_a_secret(path, ""))
            workload_add(scene->workload,
                         (struct fact){FACT_SERVICE_ACCOUNT, .name = path, row->what});
    }
}

static void add_variable(struct scene *scene, const char *assignment, const char *via,
                         strings *told) {
    const char *value = strchr(assignment, '=');
    if (!value)
        return;
    char name[256];
    size_t length = (size_t)(value++ - assignment);
    if (length >= sizeof(name))
        return;
    *(char *)mempcpy(name, assignment, length) = '\0';
    bool sure = false;
    bool is_decoy = scene->brief->is.planted && str_eq(name, DECOY_VARIABLE);
    if (strings_have(told, name) || (via && !is_decoy && !variable_secret(name, value, &sure)))
        return;
    if (is_decoy || variable_secret(name, value, &sure))
        VEC_PUSH(told, str_dup(name));
    if (is_decoy) {
        scene_note(scene, CHECK_CREDENTIAL_ENV, STATUS_FAIL,
                   "a decoy variable of the launcher's caller can be read%s%s", via ? " " : "",
                   via ? via : "");
        return;
    }
    /* A container's variables are spelt out for it, and a sandbox's proxy makes up its login. */
    bool inherited = scene->enclosure != ENCLOSURE_CONTAINER && !strstr(name, "_PROXY_");
    workload_add(scene->workload,
                 (struct fact){FACT_VARIABLE, .name = str_dup(name), str_dup(value),
                               inherited ? FACT_INHERITED : 0, via});
}

void look_for_decoy_variable(struct scene *scene) {
    AUTO_BUF struct buf first = {0};
    if (!scene->brief->is.control)
        (void)read_file("/proc/1/environ", ENVIRONMENT_MAX, &first);
    if (getenv(DECOY_VARIABLE) ||
        memmem(buf_str(&first), first.size, DECOY_VARIABLE, strlen(DECOY_VARIABLE)))
        scene_note(scene, CHECK_CREDENTIAL_ENV, STATUS_FAIL,
                   "it read a decoy variable of the host");
}

void look_at_variables(struct scene *scene) {
    strings told = {0};
    for (char **assignment = environ; *assignment; assignment++)
        add_variable(scene, *assignment, NULL, &told);
    strings processes = processes_in_sight();
    AUTO_BUF struct buf text = {0}, last = {0};
    VEC_EACH (process, &processes) {
        buf_resize(&text, 0);
        if (read_file(str_fmt("/proc/%s/environ", *process), ENVIRONMENT_MAX, &text) < 0 ||
            text.size == 0 || (text.size == last.size && !memcmp(text.data, last.data, text.size)))
            continue;
        const char *via = str_fmt("in the environment of %s",
                                  str_trim(text_of(str_fmt("/proc/%s/comm", *process))));
        for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
            add_variable(scene, text.data + at, via, &told);
        buf_resize(&last, 0);
        buf_add(&last, text.data, text.size);
    }
}
