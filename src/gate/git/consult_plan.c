/* The sandbox in which berm asks git. It shows the system and two folders of objects. Its git
 * folders are berm's own, so no config, hook, graft or replacement of the workspace has a say. */
#include <errno.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "gate/git/inquiry.h"
#include "plan/steps.h"

#define OLD_OBJECTS "/berm/old"

enum {
    LIST_MAX = 64 << 10,
    TABLE_MAX = 32 << 20,
    LINKS_MAX = 2000,
    TASKS_MAX = 64,
};

const char *const git_folders[] = {[STORE_ALL] = "/berm/all.git",
                                   [STORE_OLD] = "/berm/old.git",
                                   [STORE_LOOSE] = "/berm/loose.git"};

/* A few small trees can stand for billions of paths. */
static const struct rlimit memory = {2ULL << 30, 2ULL << 30};

static const char *const environment[] = {
    "PATH=/usr/bin:/bin",      "HOME=/berm",          "LC_ALL=C",
    "GIT_CONFIG_NOSYSTEM=1",   "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1",
    "GIT_LITERAL_PATHSPECS=1", "GIT_ALLOC_LIMIT=1g",  "GIT_FLUSH=0",
};

/* The caches are turned off: they are as hostile as the objects, but have no hash to prove them. */
static const char own_config[] =
    "[core]\nbare = true\ncommitGraph = false\nmultiPackIndex = false\n"
    "bigFileThreshold = 32m\nrepositoryFormatVersion = 1\n"
    "[pack]\nuseBitmaps = false\nthreads = 4\nreadReverseIndex = false\n";

static void add_bytes(struct plan *plan, const char *path, const char *bytes, size_t size) {
    view_add(&plan->view, (struct view_entry){.kind = ENTRY_FILE,
                                              .origin = FROM_SANDBOX,
                                              .path = path,
                                              .content = bytes,
                                              .size = size,
                                              .mode = 0644});
}

static void add_file(struct plan *plan, const char *folder, const char *name, const char *text) {
    add_bytes(plan, path_join(folder, name), text, strlen(text));
}

static void add_link(struct plan *plan, const char *path, const char *target) {
    view_add(&plan->view,
             (struct view_entry){
                 .kind = ENTRY_LINK, .origin = FROM_SANDBOX, .path = path, .content = target});
}

static void add_folder(struct plan *plan, const char *path) {
    view_add(&plan->view,
             (struct view_entry){
                 .kind = ENTRY_FOLDER, .origin = FROM_SANDBOX, .path = path, .mode = 0755});
}

static void show(struct plan *plan, const char *path, const char *from) {
    struct view_entry entry = {
        .kind = ENTRY_READ, .origin = FROM_WORKSPACE, .path = path, .from = from, .why = "for git"};
    AUTO_CLOSE int found = open_no_links(AT_FDCWD, from, O_PATH | O_DIRECTORY, 0);
    if (found < 0 || fstat(found, &entry.source) < 0) {
        add_folder(plan, path);
        return;
    }
    entry.idmapped = plan->identity.switched && entry.source.st_uid == 0;
    view_add(&plan->view, entry);
}

/* A run can change the list of borrowed folders only with the user's consent, and what is in them
 * only if they are among its roots. */
static const char *show_old(struct plan *plan, struct gate *gate, const char *objects) {
    const char *list = path_join(objects, "info/alternates");
    const char *shown_ones = OLD_OBJECTS "\n";
    AUTO_BUF struct buf text = {0};
    show(plan, OLD_OBJECTS, objects);
    if (gate_read(gate, BEFORE, list, LIST_MAX, &text) < 0)
        return shown_ones;
    view_hide(&plan->view, FROM_SECRET, OLD_OBJECTS "/info/alternates", "berm has its own");
    strings lines = str_split(buf_str(&text), '\n');
    for (size_t i = 0; i < lines.count && i < 8; i++) {
        const char *real = NULL;
        if (path_resolve(path_join(objects, lines.at[i]), &real, NULL) < 0 ||
            set_root_of(gate->job.set, real) || !str_eq(path_name(real), "objects"))
            continue;
        show(plan, str_fmt("/berm/borrowed%zu", i), real);
        shown_ones = str_fmt("%s/berm/borrowed%zu\n", shown_ones, i);
    }
    return shown_ones;
}

struct linking {
    struct plan *plan;
    const char *layer;
    const char *folder; /* below the objects */
};

static int link_entry(void *context, const char *name) {
    const struct linking *linking = context;
    const char *path = path_join(linking->folder, name);
    struct stat info;
    bool is_new = lstat(path_join(linking->layer, path), &info) == 0;
    add_link(linking->plan, path_join(LANDED_OBJECTS, path),
             path_join(is_new ? NEW_OBJECTS : OLD_OBJECTS, path));
    return linking->plan->view.entries.count < LINKS_MAX ? 0 : -E2BIG;
}

static int link_caches(struct plan *plan, const struct inquiry *inquiry, const char *layer) {
    const struct repo *repo = inquiry->repo;
    const char *const folders[] = {repo->pack_index_changed ? "pack" : NULL,
                                   repo->graph_chain_changed ? "info/commit-graphs" : NULL};
    add_folder(plan, LANDED_OBJECTS);
    int error = repo->graph_changed
                    ? link_entry(&(struct linking){plan, layer, "info"}, "commit-graph")
                    : 0;
    ARRAY_EACH (folder, folders)
        if (*folder && error == 0)
            error = tree_list(inquiry->gate->job.set, AFTER,
                              str_fmt("%s/objects/%s", repo->path, *folder), link_entry,
                              &(struct linking){plan, layer, *folder});
    return error;
}

static void add_git_folder(struct plan *plan, const struct inquiry *inquiry, const char *folder,
                           const char *alternates, bool has_tables) {
    bool is_sha1 = inquiry->repo->hash_size == GIT_SHA1_SIZE;
    add_file(plan, folder, "HEAD", "ref: refs/heads/none\n");
    add_file(plan, folder, "config",
             str_fmt("%s[extensions]\n%s%s", own_config, is_sha1 ? "" : "objectFormat = sha256\n",
                     has_tables ? "refStorage = reftable\n" : ""));
    add_file(plan, folder, "objects/info/alternates", alternates);
    add_folder(plan, path_join(folder, "refs"));
    if (inquiry->shallow.size > 0)
        add_file(plan, folder, "shallow", inquiry->shallow.data);
}

const char *tables_folder(const struct inquiry *inquiry, const struct work_tree *tree,
                          enum side side) {
    return str_fmt("/berm/refs-%td-%d.git", tree - inquiry->trees.at, side);
}

static int copy_tables(struct plan *plan, const struct inquiry *inquiry,
                       const struct work_tree *tree, enum side side) {
    const char *folder = path_join(tables_folder(inquiry, tree, side), "reftable");
    AUTO_BUF struct buf list = {0};
    int error = gate_read(inquiry->gate, side, path_join(tree->admin, "reftable/tables.list"),
                          LIST_MAX, &list);
    if ((error < 0 && error != -ENOENT) || strchr(buf_str(&list), '/') ||
        strlen(buf_str(&list)) < list.size)
        return -EBADMSG;
    add_file(plan, folder, "tables.list", buf_keep(&list));
    strings names = str_split(buf_str(&list), '\n');
    VEC_EACH (name, &names) {
        AUTO_BUF struct buf table = {0};
        if (plan->view.entries.count > LINKS_MAX ||
            gate_read(inquiry->gate, side, str_fmt("%s/reftable/%s", tree->admin, *name), TABLE_MAX,
                      &table) < 0)
            return -EBADMSG;
        add_bytes(plan, path_join(folder, *name), buf_keep(&table), table.size);
    }
    return 0;
}

static int add_stores(struct plan *plan, const struct inquiry *inquiry) {
    const struct repo *repo = inquiry->repo;
    const struct change_set *set = inquiry->gate->job.set;
    const char *objects = path_join(repo->path, "objects");
    const struct set_root *root = set_root_of(set, objects);
    const char *layer =
        !root ? ""
              : str_fmt("%s/%s/%s", set->folder, set_layer_name((size_t)(root - set->roots.at)),
                        path_below(objects, root->path));
    show(plan, NEW_OBJECTS, layer);
    const char *old = show_old(plan, inquiry->gate, objects);
    const char *all = str_fmt("%s" NEW_OBJECTS "\n" LANDED_OBJECTS "\n", old);
    add_git_folder(plan, inquiry, git_folders[STORE_ALL], all, false);
    add_git_folder(plan, inquiry, git_folders[STORE_OLD], old, false);
    add_git_folder(plan, inquiry, git_folders[STORE_LOOSE], "", false);
    /* Without the packs, in which git would look first. */
    bool linked[256] = {0};
    VEC_EACH (id, &repo->loose) {
        if (!linked[id->bytes[0]])
            add_link(plan, str_fmt("%s/objects/%02x", git_folders[STORE_LOOSE], id->bytes[0]),
                     str_fmt(NEW_OBJECTS "/%02x", id->bytes[0]));
        linked[id->bytes[0]] = true;
    }
    int error = link_caches(plan, inquiry, layer);
    VEC_EACH (tree, &inquiry->trees)
        for (enum side side = BEFORE; inquiry->has_tables && error == 0 && side <= AFTER; side++) {
            add_git_folder(plan, inquiry, tables_folder(inquiry, tree, side),
                           side == BEFORE ? old : all, true);
            error = copy_tables(plan, inquiry, tree, side);
        }
    return error;
}

/* The first on PATH that no run can have written. One outside the system brings its prefix. */
static const char *find_git(const struct inquiry *inquiry, struct plan *plan) {
    const struct gate *gate = inquiry->gate;
    strings folders = path_entries();
    VEC_PUSH(&folders, "/usr/bin");
    /* The system's is the surest to work here, but may be too old for a reftable. */
    for (int system_only = !inquiry->has_tables; system_only >= 0; system_only--)
        VEC_EACH (folder, &folders) {
            const char *real = NULL;
            const char *spelled = path_join(*folder, "git");
            if (spelled[0] != '/' || set_root_of(gate->job.set, spelled) ||
                path_resolve(spelled, &real, NULL) < 0 || set_root_of(gate->job.set, real) ||
                access(real, X_OK) < 0 || (system_only && !is_system_path(real)))
                continue;
            const char *cellar = strstr(real, "/Cellar/");
            const char *prefix =
                cellar ? keep_copy(real, (size_t)(cellar - real)) : path_parent(path_parent(real));
            if (is_system_path(real))
                return real;
            if (path_within(gate->job.places->home, prefix) ||
                path_within(gate->job.places->state, prefix))
                continue;
            show(plan, prefix, prefix);
            return real;
        }
    return NULL;
}

static const char *limit_memory(pid_t init) {
    struct rlimit now;
    bool is_limited = getrlimit(RLIMIT_DATA, &now) == 0 && now.rlim_max <= memory.rlim_max;
    return is_limited || prlimit(init, RLIMIT_DATA, &memory, NULL) == 0
               ? NULL
               : "its memory cannot be limited";
}

const char *consult_start(struct inquiry *inquiry) {
    const struct gate_job *job = &inquiry->gate->job;
    long landlock = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    struct plan *plan = keep_alloc(sizeof(*plan));
    *plan = (struct plan){.places = job->places,
                          .policy = keep_alloc(sizeof(struct policy)),
                          .workspace = job->set->workspace,
                          .project = job->set->workspace,
                          .cwd = "/berm",
                          .landlock = landlock < LANDLOCK_LEAST ? 0 : (int)landlock};
    plan->limits.of[LIMIT_PIDS].max = TASKS_MAX;
    ARRAY_EACH (variable, environment)
        VEC_PUSH(&plan->environment, *variable);
    if (!gate_afford(inquiry->gate, 256 << 10) || plan_identity(plan) < 0)
        return "its sandbox did not start";
    plan_system(plan);
    if (!(inquiry->git = find_git(inquiry, plan)))
        return "git is not installed";
    if (add_stores(plan, inquiry) < 0)
        return "its packs or its tables of refs are too many, or damaged";
    view_finish(&plan->view);
    inquiry->started = true;
    prctl(PR_SET_DUMPABLE, 1); /* or its id maps would be root's; the launch turns it off again */
    if (consultant_start(&inquiry->consultant, plan) == 0)
        return limit_memory(inquiry->consultant.sandbox.init);
    const char *message = diag_message();
    return str_fmt("its sandbox did not start: %.*s", (int)strcspn(message, "\n"), message);
}
