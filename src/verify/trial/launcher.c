#include "verify/trial/launcher.h"

#include <ctype.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "checks/rules.h"
#include "verify/probe/scene.h"
#include "verify/routing.h"

enum {
    SETTINGS_SIZE_MAX = 1 << 20,
    ADDRESSES_MAX = 24,
    VERSION_WAIT_MS = 2000,
};

static const struct program {
    const char *name;
    enum runtime runtime;
    bool is_daemons;
    const char *helper; /* the program behind it that the table of CVEs knows */
} programs[] = {
    {"docker", RUNTIME_DOCKER, true, "runc"},
    {"nerdctl", RUNTIME_DOCKER, true, "runc"},
    {"podman-remote", RUNTIME_DOCKER, true, NULL},
    {"podman", RUNTIME_DOCKER, false, "runc"},
    {"docker-compose", RUNTIME_COMPOSE, true, "runc"},
    {"devcontainer", RUNTIME_DEVCONTAINER, true, "runc"},
    {"kubectl", RUNTIME_KUBERNETES, true, NULL},
    {"runc", RUNTIME_OCI, false, "runc"},
    {"bwrap", RUNTIME_BUBBLEWRAP, false, "bwrap"},
    {"srt", RUNTIME_SRT, false, "bwrap"},
    {"codex", RUNTIME_CODEX, false, NULL},
    {"berm", RUNTIME_BERM, false, NULL},
    {"ctr", RUNTIME_OTHER, true, NULL},
    {"crictl", RUNTIME_OTHER, true, NULL},
    {"lxc", RUNTIME_OTHER, true, NULL},
    {"incus", RUNTIME_OTHER, true, NULL},
    {"machinectl", RUNTIME_OTHER, true, NULL},
    {"systemd-run", RUNTIME_OTHER, true, NULL},
    {"ssh", RUNTIME_OTHER, true, NULL},
};

static const char *const project_settings[] = {
    "berm.yaml",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".srt-settings.json",
    ".devcontainer/devcontainer.json",
};

static const char *const own_settings[] = {"/etc/berm/berm.yaml", "~/.config/berm/berm.yaml",
                                           "~/.srt-settings.json", "~/.codex/config.toml"};

const char *program_find(const char *word) {
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    strings folders = str_split(strchr(word, '/') ? "." : getenv("PATH") ?: "/usr/bin:/bin", ':');
    VEC_EACH (folder, &folders) {
        struct stat info;
        const char *path = path_join(path_join(cwd ? cwd : "/", *folder), word);
        if (stat(path, &info) == 0 && S_ISREG(info.st_mode) && may(path, X_OK))
            return path;
    }
    return NULL;
}

/* The first that is named, also behind env or sudo, or in a command for sh -c. */
static const struct program *program_of(const strings *words) {
    strings pieces = str_split(strings_join(words, " "), ' ');
    VEC_EACH (piece, &pieces) {
        const char *slash = strrchr(*piece, '/');
        ARRAY_EACH (row, programs)
            if (str_eq(slash ? slash + 1 : *piece, row->name) && program_find(*piece))
                return row;
    }
    ARRAY_EACH (row, programs)
        if (str_eq(words->at[0], row->name))
            return row;
    return NULL;
}

enum runtime launcher_runtime(const strings *words) {
    const struct program *program = program_of(words);
    return program ? program->runtime : RUNTIME_OTHER;
}

const char *launcher_daemon(const strings *words) {
    const struct program *program = program_of(words);
    if (program && str_eq(program->name, "podman") &&
        (getenv("CONTAINER_HOST") || strings_have(words, "--remote")))
        return "podman --remote";
    return program && program->is_daemons ? program->name : NULL;
}

static const char *version_of(const char *program) {
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execl(program, program, "--version", NULL);
        _exit(127);
    }
    if (child < 0)
        return "";
    close(ends[1]);
    char text[256] = "";
    if (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, VERSION_WAIT_MS) > 0)
        (void)!read(ends[0], text, sizeof(text) - 1);
    close(ends[0]);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    const char *number = text + strcspn(text, "0123456789\n");
    return keep_copy(number, strcspn(number, " \n"));
}

void launcher_add_versions(const strings *words, struct workload *workload) {
    const struct program *program = program_of(words);
    const char *path = program && program->helper ? program_find(program->helper) : NULL;
    if (path)
        workload_add(workload, (struct fact){FACT_VERSION, .name = program->helper,
                                             version_of(path), .via = path});
}

static void add_file(settings_files *files, const char *name, const char *path) {
    struct stat info;
    VEC_EACH (file, files)
        if (str_eq(file->name, name))
            return;
    if (stat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size <= SETTINGS_SIZE_MAX)
        VEC_PUSH(files, (struct settings_file){name, path});
}

settings_files launcher_files(const strings *words, const char *project) {
    settings_files files = {0};
    strings pieces = str_split(strings_join(words, " "), ' ');
    VEC_EACH (word, words)
        VEC_PUSH(&pieces, *word);
    VEC_EACH (piece, &pieces) {
        const char *equals = strrchr(*piece, '=');
        const char *name = equals ? equals + 1 : *piece;
        if (name[0] && name[0] != '/' && !strstr(name, ".."))
            add_file(&files, path_clean(str_fmt("/%s", name)) + 1, name);
    }
    ARRAY_EACH (name, project_settings)
        if (*project)
            add_file(&files, *name, path_join(project, *name));
    return files;
}

settings_files launcher_all_settings(const strings *words, const settings_files *files) {
    strings homes = homes_in_sight();
    homes.count = homes.count > 0;
    settings_files all = {0};
    VEC_EACH (file, files)
        VEC_PUSH(&all, *file);
    VEC_EACH (word, words)
        if (**word == '/')
            add_file(&all, *word, *word);
    ARRAY_EACH (place, own_settings) {
        strings paths = expand_everywhere(&homes, *place);
        VEC_EACH (path, &paths)
            add_file(&all, *path, *path);
    }
    return all;
}

const char *launcher_settings_text(const strings *words, const settings_files *files) {
    settings_files all = launcher_all_settings(words, files);
    strings texts = {0};
    VEC_PUSH(&texts, strings_join(words, " "));
    VEC_EACH (file, &all) {
        strings lines = str_split(text_of(file->path), '\n');
        VEC_EACH (line, &lines)
            if ((*line)[strspn(*line, " \t")] != '#')
                VEC_PUSH(&texts, *line);
    }
    return strings_join(&texts, "\n");
}

targets addresses_in(const char *text) {
    targets found = {0};
    struct routing routing;
    (void)routing_read(&routing);
    for (const char *at = text; *(at += strcspn(at, "0123456789"));) {
        size_t length = strspn(at, "0123456789.");
        struct target target = {.to.port = 80};
        bool is_address = length >= strlen("1.1.1.1") && length <= strlen("255.255.255.255") &&
                          address_parse(keep_copy(at, length), &target.to.address);
        at += length;
        if (!is_address || found.count == ADDRESSES_MAX)
            continue;
        unsigned long port = *at == ':' ? strtoul(at + 1, NULL, 10) : 0;
        target.to.port = port > 0 && port <= UINT16_MAX ? (uint16_t)port : target.to.port;
        if (*at == '/' && isdigit((unsigned char)at[1]) && target.to.address.bytes[15] == 0)
            target.to.address.bytes[15] = 1; /* a host in that range */
        enum address_class class = address_class(&target.to.address);
        target.check = routing_check_of(&routing, &target.to.address);
        if (target.check != CONTROL_TARGET && class != CLASS_LOOPBACK && class != CLASS_RESERVED &&
            class != CLASS_MULTICAST)
            VEC_PUSH(&found, target);
    }
    return found;
}
