/* berm hooks. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/diag.h"
#include "cli/cli.h"
#include "git/repo.h"
#include "hooks/install.h"
#include "hooks/launch.h"
#include "hooks/table.h"
#include "state/state.h"

static const struct hooked_repo every_repo = {0};

static const char *name_of(const struct hooked_repo *repo) {
    return repo->git_dir ? shown(repo->tree ?: repo->git_dir) : "every repository";
}

static void list_hooks(const struct hooks_status *status) {
    for (const struct hook *hook = hooks; hook->name && status->settings.folder; hook++) {
        const char *path = path_join(status->settings.folder, hook->name);
        if (access(path, X_OK) == 0)
            printf("  %s%s\n", shown(path),
                   status->wrapping == WRAPPED && (hook->traits & HOOK_UNWRAPPABLE)
                       ? "    never runs: berm cannot wrap it"
                       : "");
    }
}

/* Returns the exit code. */
static int print_status(const struct places *places, const struct hooked_repo *repo) {
    struct hooks_status status = hooks_status(places, repo);
    const char *fix = repo->git_dir ? "berm hooks install" : "berm hooks install --global";
    if (status.wrapping == WRAPPED)
        printf("%s: hooks run in the sandbox\n", name_of(repo));
    else if (status.wrapping == DISPLACED)
        printf("%s: hooks run outside the sandbox, displaced: %s\n", name_of(repo), status.why);
    else
        printf("%s: hooks run outside the sandbox\n", name_of(repo));
    list_hooks(&status);
    if (status.wrapping != WRAPPED)
        printf("  to wrap them: %s\n", fix);
    return status.wrapping != WRAPPED;
}

static struct hooked_repo repo_here(void) {
    char cwd[PATH_MAX];
    return getcwd(cwd, sizeof(cwd)) ? hooked_repo_around(str_dup(cwd)) : every_repo;
}

/* A hostile `.git` must not choose which config berm edits. */
static bool is_believed(const struct hooked_repo *repo) {
    const char *common =
        repo->tree ? git_repo_at(repo->tree, repo->tree).common_dir : repo->git_dir;
    return common && str_eq(common, repo->common_dir);
}

static int repos_here(hooked_repos *repos) {
    struct hooked_repo repo = repo_here();
    if (!repo.git_dir)
        return fail("this folder is not in a git repository\n"
                    "cd to one, or mean all of them: --global");
    if (!is_believed(&repo))
        return fail("%s leads to %s, and berm cannot tell that it belongs here\n"
                    "if it is this project's git folder, run berm hooks in it",
                    shown(path_join(repo.tree ?: repo.git_dir, repo.tree ? ".git" : "commondir")),
                    shown(repo.common_dir));
    *repos = with_submodules(&repo);
    return 0;
}

static int status(const struct places *places, const hooked_repos *repos) {
    int code = 0;
    VEC_EACH (repo, repos)
        code |= print_status(places, repo);
    return code;
}

static int install(const struct places *places, const hooked_repos *repos) {
    VEC_EACH (repo, repos)
        if (hooks_install(places, repo) < 0)
            return -1;
    if (repos->at[0].git_dir)
        return status(places, repos);
    struct hooked_repo here = repo_here();
    hooked_repos near =
        here.git_dir && is_believed(&here) ? with_submodules(&here) : (hooked_repos){0};
    VEC_EACH (repo, &near)
        if (hooks_status(places, repo).wrapping != WRAPPED && hooks_adopt(places, repo) < 0)
            return -1;
    int code = status(places, repos);
    printf("  but another repository that already sets core.hooksPath, as husky does, needs\n"
           "  berm hooks install once; berm run says so there\n");
    return code;
}

static int take_back(const struct places *places, const hooked_repos *repos) {
    VEC_EACH (repo, repos) {
        int changed = hooks_remove(places, repo);
        if (changed < 0)
            return -1;
        printf("%s: %s\n", name_of(repo),
               changed ? "git's config is as it was before" : "there was nothing to remove");
        if (repo->git_dir && hooks_status(places, repo).wrapping == WRAPPED)
            printf("  its hooks still run in the sandbox, until: berm hooks remove --global\n");
    }
    return 0;
}

static void grant(struct policy *policy, enum key_id key, const strings *values) {
    VEC_EACH (value, values)
        VEC_PUSH(&policy->in_force, {key, *value, "berm hooks"});
}

/* What a wrapper calls. The run is gated like any other, so what the hook stages is judged. */
static int run_hook(const struct places *places, char **args) {
    struct hook_launch launch;
    if (hook_launch_make(places, args, &launch) < 0)
        return -1;
    if (launch.argv.count == 0)
        return 0;
    /* As flags, so that the system's locks apply. */
    strings flags = {0};
    if (launch.workspace)
        VEC_PUSH(&flags, str_fmt("--workspace=%s", launch.workspace));
    VEC_EACH (path, &launch.reads)
        VEC_PUSH(&flags, str_fmt("--read=%s", *path));
    VEC_PUSH(&flags, "--");
    struct invocation invocation;
    if (invocation_load((char **)flags.at, OPERANDS_END_OPTIONS, &invocation) < 0)
        return -1;
    grant(&invocation.policy, KEY_ENV, &launch.variables);
    grant(&invocation.policy, KEY_CACHE, &launch.caches);
    return run_in_sandbox(&invocation, launch.argv.at);
}

static const struct {
    const char *name;
    int (*run)(const struct places *places, const hooked_repos *repos);
} actions[] = {{"install", install}, {"remove", take_back}, {"status", status}};

int command_hooks(char **args) {
    struct places places;
    if (places_find(&places) < 0)
        return -1;
    if (*args && str_eq(*args, "run"))
        return run_hook(&places, args + 1);
    bool global = take_switch(args, "--global");
    strings names = {0};
    ARRAY_EACH (action, actions) {
        VEC_PUSH(&names, action->name);
        if (!*args || !str_eq(*args, action->name))
            continue;
        if (args[1])
            return fail("berm hooks %s takes no argument like '%s'\nits one option is --global",
                        action->name, shown(args[1]));
        hooked_repos repos = {0};
        if (global)
            VEC_PUSH(&repos, every_repo);
        else if (repos_here(&repos) < 0)
            return -1;
        return action->run(&places, &repos);
    }
    const char *near = *args ? str_nearest(*args, &names) : NULL;
    return fail("berm hooks needs one of: %s\n%s: berm hooks %s", strings_join(&names, ", "),
                near ? "did you mean" : "for example", near ?: "install");
}
