/* Secrets inside the workspace: untracked env files are hidden, untracked configs and git's own
 * config lose their tokens, and a tracked file is only warned about. */
#include <errno.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "catalog/credentials.h"
#include "git/index.h"
#include "plan/secrets/survey.h"
#include "plan/steps.h"
#include "state/state.h"

enum {
    FILE_MAX = 1 << 20,
    NAMED_MAX = 5
};

/* Files that exist to show what the real one should hold. */
static const char *const template_endings[] = {".example", ".sample",   ".template",
                                               ".dist",    ".defaults", ".schema"};

struct candidate {
    size_t file;      /* in the survey */
    const char *path; /* the file itself, if the survey found a link to it */
    bool is_env;
    bool locked; /* in a folder that cannot be entered */
    struct git_repo repo;
    const char *stamp;
    bool judged;
};
typedef VEC(struct candidate) candidates;

static bool holds_token(struct plan *plan, const char *path) {
    AUTO_BUF struct buf text = {0};
    return read_to_check(plan, path, &text) < 0 || holds_secret(path, buf_str(&text), text.size);
}

static const char *stamp_of(const char *path) {
    struct stat info;
    if (lstat(path, &info) < 0)
        return "-";
    return str_fmt("%llu:%lld.%ld", (unsigned long long)info.st_ino, (long long)info.st_ctim.tv_sec,
                   info.st_ctim.tv_nsec);
}

static struct git_repo repo_of(const struct plan *plan, const char *path) {
    const char *tree = git_work_tree_of(path_parent(path));
    return tree ? plan_repo_at(plan, tree) : (struct git_repo){0};
}

/* A template counts only if it holds a real-looking secret; hidden, it would be committed empty. */
static bool is_env_file(struct plan *plan, const char *found, const char *path) {
    bool named = is_secret_file_name(path_name(found)) || strstr(found, "/" ENV_FOLDER "/");
    ARRAY_EACH (ending, template_endings)
        if (named && str_ends(found, *ending))
            return holds_token(plan, path);
    return named;
}

static void consider_git(struct plan *plan, struct survey *survey, size_t index,
                         const char *work_tree) {
    const char *git_dir = plan_repo_at(plan, work_tree).common_dir;
    if (!git_dir || !redact_git_folder(plan, git_dir) || survey->files.at[index].told)
        return;
    VEC_PUSH(&plan->notices,
             str_fmt("the command sees the git config in %s without its token", shown(git_dir)));
    VEC_PUSH(&survey->to_tell, index);
    survey->changed = true;
}

static void consider(struct plan *plan, struct survey *survey, size_t index, candidates *list) {
    struct survey_file *file = &survey->files.at[index];
    const char *found = path_join(survey->workspace, file->path);
    const char *name = path_name(found);
    struct candidate candidate = {index, found, .stamp = ""};
    struct stat info = {0};
    int error = path_resolve(found, &candidate.path, NULL);
    candidate.locked = error == -EACCES;
    file->present = candidate.locked || (error == 0 && lstat(candidate.path, &info) == 0);
    survey->changed |= !file->present;
    if (!file->present || !path_within(candidate.path, survey->workspace))
        return;
    if (str_eq(name, ".git") && !candidate.locked) {
        consider_git(plan, survey, index, path_parent(found));
        return;
    }
    if (!str_eq(found, candidate.path)) /* without the link, the next run would miss its target */
        view_pin(&plan->view, found);
    if (is_settled(plan, candidate.path))
        return;
    if (candidate.locked) {
        VEC_PUSH(list, candidate);
    } else if (S_ISSOCK(info.st_mode)) {
        shut_socket(plan, candidate.path);
    } else if (S_ISDIR(info.st_mode) && survey_cannot_list(&info)) {
        view_hide(&plan->view, FROM_SECRET, candidate.path,
                  "cannot be searched for secrets: chmod u+r");
    } else if (S_ISREG(info.st_mode)) {
        candidate.is_env = is_env_file(plan, found, candidate.path);
        if (!candidate.is_env && !redact_wants(name))
            return;
        candidate.repo = repo_of(plan, candidate.path);
        const char *git_dir = candidate.repo.git_dir;
        candidate.stamp = str_fmt("%s %s", stamp_of(candidate.path),
                                  git_dir ? stamp_of(path_join(git_dir, "index")) : "-");
        VEC_PUSH(list, candidate);
    }
}

/* The sandbox can write the index. So a file that was kept from it, or that has appeared since the
 * first run, counts as tracked only once the index holds its true content, which the sandbox cannot
 * know. */
static void record_answer(struct survey *survey, const struct candidate *candidate,
                          const struct git_query *query) {
    struct survey_file *file = &survey->files.at[candidate->file];
    AUTO_BUF struct buf content = {0};
    bool tracked = query->tracked;
    file->was_untracked = file->was_untracked || (survey->met_before && !*file->stamp);
    if (tracked && file->was_untracked)
        tracked = read_file_no_links(AT_FDCWD, candidate->path, FILE_MAX, &content) == 0 &&
                  git_blob_matches(query, buf_str(&content), content.size);
    /* A tracked file that was edited may have gained a secret since the last warning. */
    bool edited = strncmp(file->stamp, candidate->stamp, strcspn(candidate->stamp, " ") + 1) != 0;
    file->told = file->told && tracked == file->tracked && !(tracked && edited);
    file->tracked = tracked;
    file->was_untracked = file->was_untracked && !tracked;
    file->stamp = candidate->stamp;
    survey->changed = true;
}

/* Reads each index at most once, and only if it or a candidate changed since the last run. */
static void ask_git(struct survey *survey, candidates *list) {
    VEC_EACH (candidate, list)
        candidate->judged =
            candidate->locked || str_eq(candidate->stamp, survey->files.at[candidate->file].stamp);
    VEC_EACH (first, list) {
        if (first->judged)
            continue;
        const char *tree = first->repo.work_tree ? first->repo.work_tree : "/";
        VEC(struct git_query) queries = {0};
        VEC(struct candidate *) asked = {0};
        VEC_EACH (other, list) {
            if (other->judged || !str_eq(other->repo.work_tree ? other->repo.work_tree : "/", tree))
                continue;
            other->judged = true;
            VEC_PUSH(&queries, {.path = path_below(other->path, tree)});
            VEC_PUSH(&asked, other);
        }
        git_index_look_up(&first->repo, queries.at, queries.count);
        for (size_t i = 0; i < asked.count; i++)
            record_answer(survey, asked.at[i], &queries.at[i]);
    }
}

static bool deserves_warning(struct plan *plan, const struct candidate *candidate) {
    /* A tracked .envrc is direnv's script, and rarely more. */
    return (candidate->is_env && !str_ends(candidate->path, "/.envrc")) ||
           holds_token(plan, candidate->path);
}

static const char *some_of(const strings *paths) {
    strings first = *paths;
    first.count = first.count > NAMED_MAX ? NAMED_MAX : first.count;
    const char *names = strings_join(&first, ", ");
    return paths->count > NAMED_MAX ? str_fmt("%s and %zu more", names, paths->count - NAMED_MAX)
                                    : names;
}

static void apply_verdicts(struct plan *plan, struct survey *survey, const candidates *list) {
    strings hidden = {0};
    strings exposed = {0};
    VEC_EACH (candidate, list) {
        struct survey_file *file = &survey->files.at[candidate->file];
        const char *name = shown(
            str_shell_word(path_relative(path_join(survey->workspace, file->path), plan->cwd)));
        if (file->tracked) {
            if (!deserves_warning(plan, candidate))
                continue;
            VEC_PUSH(&plan->remarks, str_fmt("%s may hold secrets, but git tracks it, so it is "
                                             "shown as it is; to hide it: --hide %s",
                                             name, name));
            if (!file->told)
                VEC_PUSH(&exposed, name);
        } else if (candidate->is_env || candidate->locked) {
            view_hide(&plan->view, FROM_SECRET, candidate->path,
                      "untracked, and meant for secrets");
            if (!file->told)
                VEC_PUSH(&hidden, name);
        } else if (!redact_in_view(plan, FROM_SECRET, candidate->path, NULL)) {
            continue;
        }
        survey->changed |= !file->told || file->was_untracked == file->tracked;
        if (!file->tracked && !candidate->locked)
            keep_out_of_commits(plan, &candidate->repo, candidate->path);
        file->was_untracked = !file->tracked;
        VEC_PUSH(&survey->to_tell, candidate->file);
    }
    if (hidden.count > 0)
        VEC_PUSH(&plan->notices, str_fmt("hid %s from the command: such files hold secrets\n"
                                         "to show one: --read %s",
                                         some_of(&hidden), hidden.at[0]));
    if (exposed.count > 0)
        VEC_PUSH(&plan->notices,
                 str_fmt("the command can read %s: git tracks it, so berm does not alter it\n"
                         "if it holds secrets: --hide %s",
                         some_of(&exposed), exposed.at[0]));
}

static int search(struct plan *plan, const char *root, const char *store,
                  enum survey_effort effort) {
    struct survey *survey = keep_alloc(sizeof(*survey));
    *survey = (struct survey){.workspace = root, .store = store};
    VEC_PUSH(&plan->surveys, survey);
    survey_load(survey);
    survey_run(survey, plan->cwd, effort);
    if (survey->flooded)
        return fail("%s holds more than %d files that may be secrets, too many to check\n"
                    "remove stray .env* files, or name a smaller folder",
                    shown(root), SURVEY_FILES);
    candidates list = {0};
    for (size_t index = 0; index < survey->files.count; index++)
        consider(plan, survey, index, &list);
    ask_git(survey, &list);
    apply_verdicts(plan, survey, &list);
    if (survey->full_cut)
        VEC_PUSH(&plan->notices, "the workspace is too large to search in full for secrets\n"
                                 "name them with --hide, or choose a smaller --workspace");
    return 0;
}

int plan_workspace_secrets(struct plan *plan, enum plan_purpose purpose) {
    strings granted = {0};
    VEC_EACH (entry, &plan->view.entries)
        if (entry->origin == FROM_GRANT && entry_is_host(entry) && S_ISDIR(entry->source.st_mode))
            VEC_PUSH(&granted, entry->path);

    const char *root =
        view_shows_host(&plan->view, plan->project) ? plan->project : plan->workspace;
    const char *store = workspace_state(plan->places, root);
    if (search(plan, root, store, purpose == PLAN_TO_INSPECT ? SURVEY_FULL : SURVEY_FULL_IF_DUE) <
        0)
        return -1;

    /* Granting a folder is no grant of the secrets in it. */
    VEC_EACH (folder, &granted) {
        if (path_within(*folder, root))
            continue;
        const char *own_store =
            str_fmt("%s/grant-%.24s", store, digest_of(*folder, strlen(*folder)));
        if (access(path_join(*folder, "HEAD"), F_OK) == 0)
            redact_git_folder(plan, *folder);
        if (search(plan, *folder, own_store, SURVEY_QUICK) < 0)
            return -1;
    }
    return 0;
}

int plan_remember(const struct plan *plan, bool told) {
    VEC_EACH (each, &plan->surveys) {
        struct survey *survey = *each;
        VEC_EACH (index, &survey->to_tell)
            survey->files.at[*index].told |= told;
        int error = survey->changed ? survey_store(survey) : 0;
        if (error < 0)
            return fail_errno(error,
                              "cannot write to %s: %m\n"
                              "free some space there, or set XDG_STATE_HOME to another disk",
                              shown(survey->store));
    }
    return 0;
}

const char *plan_search_summary(const struct plan *plan) {
    const struct survey *survey = plan->surveys.at[0];
    const char *depth = str_fmt("searched to a depth of %d folders, except installed packages "
                                "(node_modules, .venv and the like)",
                                SURVEY_DEPTH);
    if (!survey->cut)
        return str_fmt("%s; every run checks all of those (now %zu)", depth, survey->folders.count);
    return str_fmt("%s; every run checks the %d shallowest folders, the current one and the files "
                   "found so far; up to %d more are searched hourly and by berm explain",
                   depth, SURVEY_QUICK_FOLDERS, SURVEY_FULL_FOLDERS);
}
