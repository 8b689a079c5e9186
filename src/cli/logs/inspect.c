#include "cli/logs/inspect.h"

#include <errno.h>
#include <stdio.h>

#include "base/diag.h"
#include "base/fs.h"
#include "report/runs.h"
#include "state/state.h"

static int take_option(const char *command, char ***args, const struct inspect_option *options,
                       struct inspection *inspection) {
    const char *word = *(*args)++;
    const char *name = keep_copy(word, strcspn(word, "="));
    const struct inspect_option workspace = {"--workspace", "DIR", &inspection->workspace_option};
    strings names = {0};
    for (; options->name && !str_eq(options->name, name); options++)
        VEC_PUSH(&names, options->name);
    if (str_eq(name, workspace.name))
        options = &workspace;
    const char *near = options->name ? NULL : str_nearest(name, &names);
    if (near)
        return fail("unknown option %s\ndid you mean %s?", shown(name), near);
    if (!options->name)
        return fail("unknown option %s\nsee: berm %s --help", shown(name), command);
    const char *value = word[strlen(name)] ? word + strlen(name) + 1 : NULL;
    if (!options->argument && value)
        return fail("%s takes no value", name);
    if (options->argument && !value && **args && !str_after(**args, "--"))
        value = *(*args)++;
    if (options->argument && (!value || !*value))
        return fail("%s needs a value: %s %s", name, name, options->argument);
    *options->value = value ? value : "";
    return 0;
}

int inspection_load(const char *command, char **args, const struct inspect_option *options,
                    bool takes_id, struct inspection *inspection) {
    *inspection = (struct inspection){0};
    while (*args) {
        if (**args == '-') {
            if (take_option(command, &args, options, inspection) < 0)
                return -1;
        } else if (takes_id && !inspection->operand) {
            inspection->operand = *args++;
        } else {
            return refuse_operands(command, &(strings){(const char **)args, 1, 0});
        }
    }
    return places_find(&inspection->places);
}

int inspection_workspace(const struct inspection *inspection, const char **workspace) {
    const char *args[] = {"--workspace", inspection->workspace_option, NULL};
    struct invocation invocation = {0};
    /* A policy with an error stops a run, and must not stop a look at the last one. */
    (void)invocation_load((char **)args + (args[1] ? 0 : 1), OPERANDS_ANYWHERE, &invocation);
    *workspace = invocation.policy.workspace;
    return *workspace ? 0 : -1;
}

int inspection_run(const struct inspection *inspection, const char **id) {
    const char *workspace = NULL;
    if (!inspection->operand && inspection_workspace(inspection, &workspace) < 0)
        return fail("%s\nor give a run's ID, from: berm runs", diag_message());
    return run_find(&inspection->places, inspection->operand, workspace, id);
}

/* A link of that name is replaced and not followed: a command may have planted it. */
int write_output(const char *path, const struct buf *text) {
    if (!path || str_eq(path, "-") || str_eq(path, "/dev/stdout")) {
        (void)fwrite(buf_str(text), 1, text->size, stdout);
        return 0;
    }
    int error = 0;
    if (str_after(path, "/dev/") && !str_after(path, "/dev/shm/")) {
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
        error = fd < 0 ? -errno : write_all(fd, text->data, text->size);
    } else {
        error = replace_file(AT_FDCWD, path, 0666, text->data, text->size);
    }
    return error < 0 ? fail_errno(error, "cannot write %s: %m", shown(path)) : 0;
}
