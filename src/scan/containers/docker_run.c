#include "scan/containers/docker_run.h"

#include <limits.h>

#include "base/path.h"
#include "scan/containers/settings.h"
#include "scan/containers/shell.h"
#include "scan/variables.h"

enum {
    SHELLS_MAX = 4, /* sh -c within sh -c */
    LEAD_MAX = 6,   /* words up to the program, as in `if ! sudo -E $RUN` */
};

static const char *const *const tools = WORDS("docker", "podman", "nerdctl");

bool mentions_container_tool(const char *text) {
    for (const char *const *tool = tools; *tool; tool++)
        if (strcasestr(text, *tool))
            return true;
    return false;
}

static bool is_tool(const char *word) {
    const char *name = path_name(word);
    if (word[0] == '$') /* as in "$DOCKER run" or "${ENGINE:-podman} run" */
        return mentions_container_tool(word) || strcasestr(word, "container") ||
               strcasestr(word, "engine") || strcasestr(word, "runtime");
    return is_one_of(name, tools) || is_one_of(name, WORDS("docker.exe", "podman-remote",
                                                           "docker-compose", "podman-compose"));
}

/* The word among `verbs` that follows a tool, perhaps after one of `nouns`; or NULL. */
static const struct node *verb_of(const struct node *words, const char *const *nouns,
                                  const char *const *verbs) {
    NODE_EACH(word, words) {
        if (!is_tool(node_text(word)) ||
            (str_ends(node_text(word), "-compose") && !is_one_of("compose", nouns)))
            continue;
        /* The tool's own flags come first, and some take a value. */
        bool after_flag = false;
        const struct node *next = word->next;
        for (size_t seen = 0; next && seen < 64; next = next->next, seen++) {
            const char *text = node_text(next);
            if (is_one_of(text, verbs))
                return next;
            if (*text != '-' && *text != '$' && !after_flag && !is_one_of(text, nouns))
                break;
            after_flag = *text == '-' && !strchr(text, '=');
        }
    }
    return NULL;
}

static const struct node *start_of(const struct node *words) {
    const struct node *verb = verb_of(words, WORDS("container", "service"), WORDS("run", "create"));
    if (verb)
        return verb;
    /* The service is judged in its Compose file, so `compose run` matters only if it adds to it. */
    verb = verb_of(words, WORDS("compose"), WORDS("run"));
    for (const struct node *word = verb; word; word = word->next)
        for (const char *const *flag = WORDS("-v", "--volume", "--cap-add"); *flag; flag++)
            if (str_after(node_text(word), *flag))
                return verb;
    return NULL;
}

const struct node *docker_flags_of(const struct node *words) {
    const struct node *verb = start_of(words);
    return verb ? verb->next : NULL;
}

/* Every assignment counts, wherever it stands: a function may run after it. */
static void note_assignments(struct reading *reading, struct variables *variables,
                             const struct node *command) {
    bool sets_names = is_one_of(node_text(command->first), WORDS("read", "for", "mapfile"));
    NODE_EACH(word, command) {
        size_t length = variable_name_length(word->text);
        const char *rest = word->text + length;
        bool assigns = length && (*rest == '=' || str_after(rest, "+="));
        if (!assigns && !sets_names && word->text[0] != '-' &&
            !is_one_of(word->text, WORDS("export", "local", "readonly", "declare", "typeset", "if",
                                         "elif", "while", "!", "then", "else", "do", "{")))
            return;
        if (!assigns && (!sets_names || *rest))
            continue;
        /* An empty one may be the start of an array. */
        struct node *line = node_saying(word, *rest == '=' && rest[1] ? rest + 1 : GAP);
        line->key = keep_copy(word->text, length);
        variables_add(reading, variables, as_list(line));
    }
}

/* Undoes the "$$" of shell_commands(), for text that another shell will read. */
static const char *for_inner_shell(const char *word) {
    char *text = keep_copy(word, strlen(word)), *out = text;
    for (; *word; word += word[0] == '$' && word[1] == '$' ? 2 : 1)
        *out++ = *word;
    *out = '\0';
    return text;
}

/* The command with a variable that holds the tool, as in RUN="docker run --rm", as words; or NULL.
 */
static const struct node *with_tool_unfolded(struct reading *reading, const struct node *command) {
    size_t seen = 0;
    for (const struct node *word = command->first; word && seen++ < LEAD_MAX; word = word->next) {
        const struct node *value = str_after(word->text, "${") ? expand(reading, word).node : NULL;
        if (!value || !mentions_container_tool(value->text))
            continue;
        struct node *words = node_copy(command), **end = &words->first;
        for (const struct node *lead = command->first; lead != word; lead = lead->next) {
            *end = node_copy(lead);
            end = &(*end)->next;
        }
        strings parts = str_split(value->text, ' ');
        VEC_EACH (part, &parts) {
            *end = node_saying(value, *part);
            end = &(*end)->next;
        }
        *end = word->next;
        if (start_of(words))
            return words;
    }
    return NULL;
}

/* `exec --privileged`, and a volume that binds a folder of the host. */
static bool read_later_grants(struct reading *reading, const struct node *command) {
    const struct node *exec = verb_of(command, WORDS("container", "compose"), WORDS("exec"));
    const struct node *volume = verb_of(command, WORDS("volume"), WORDS("create"));
    bool found = false;
    for (const struct node *word = exec ? exec : volume; word; word = word->next) {
        const char *device = exec ? NULL : strstr(word->text, "device=");
        if (exec && is_one_of(word->text, WORDS("--privileged", "--privileged=true"))) {
            tell(reading, word, (struct fact){FACT_PRIVILEGED, .name = "exec --privileged"});
            found = true;
        } else if (device && !is_remote_device(device += strlen("device=")) &&
                   strpbrk(device, "/$" GAP)) {
            read_host_folder(reading, node_saying(word, device), false);
            found = true;
        } else if (!exec) {
            const char *type = strstr(word->text, "type=");
            const char *kernels = type ? folder_of_filesystem(type + strlen("type=")) : NULL;
            struct expansion options =
                strstr(word->text, "dir") ? expand(reading, word) : (struct expansion){0};
            if (kernels)
                read_host_folder(reading, node_saying(word, kernels), false);
            found |=
                tell_layers(reading, (struct mount){options.node, .gap = options.gap}) || kernels;
        }
    }
    return found;
}

static bool read_container(struct reading *reading, const struct node *command,
                           const struct source *from) {
    const struct node *unfolded = with_tool_unfolded(reading, command);
    const struct node *verb = start_of(unfolded ? unfolded : command);
    if (!verb && !read_later_grants(reading, command))
        return false;
    if (verb && !docker_read_flags(reading, verb->next, from))
        unknown(reading, command, CONTAINER_CHECKS,
                "the command ends before its image, so more flags may be added elsewhere");
    reading->scan->understood++;
    reading_end(reading);
    return true;
}

/* Where `cd` leads. If that cannot be told, it is taken to lead back to `start`. */
static const char *folder_after(struct reading *reading, const struct node *command,
                                const char *start) {
    const struct node *word = command->first;
    while (word && is_one_of(word->text, WORDS("then", "else", "do", "{")))
        word = word->next;
    if (!word || !is_one_of(word->text, WORDS("cd", "pushd", "popd")) || !start)
        return reading->folder;
    if (!word->next)
        return str_eq(word->text, "cd") ? reading->scan->home : start;
    struct expansion target = expand(reading, word->next);
    const char *path = node_text(target.node), *in_home = path_below(path, "~");
    if (target.gap || !target.node || target.node->veil || strchr("-$", *path))
        return start;
    path = in_home ? path_join(reading->scan->home, in_home) : path_join(reading->folder, path);
    return strlen(path) < PATH_MAX && scan_spend(reading->scan, word, strlen(path))
               ? path_clean(path)
               : start;
}

static void read_commands(const struct reading *model, const struct node *commands,
                          const struct source *from, unsigned depth) {
    const char *folder = model->folder, *inner_folder = folder;
    NODE_EACH(command, commands) {
        if (is_one_of(node_text(command->first), WORDS("echo", "printf")))
            continue;
        struct reading reading = *model;
        bool is_inner = command->traits & NODE_SUBSHELL;
        reading.folder = is_inner ? inner_folder : folder;
        inner_folder = folder_after(&reading, command, model->folder);
        folder = is_inner ? folder : inner_folder;
        if (read_container(&reading, command, from))
            continue;
        bool runs_text = false, is_alias = str_eq(node_text(command->first), "alias");
        NODE_EACH(word, depth < SHELLS_MAX ? command : NULL) {
            const char *text = word->text;
            if (is_alias && strchr(text, '='))
                text = strchr(text, '=') + 1;
            if ((runs_text || is_alias) && strchr(text, ' ') && mentions_container_tool(text))
                read_commands(&reading,
                              shell_commands(&reading, word, for_inner_shell(text), false), from,
                              depth + 1);
            runs_text |= is_one_of(path_name(word->text),
                                   WORDS("sh", "bash", "zsh", "dash", "eval", "ssh", "su"));
        }
    }
}

void docker_read_script(const struct reading *model, const struct node *script,
                        const struct source *from, bool spans_lines) {
    const char *text = node_text(script);
    if (!mentions_container_tool(text) ||
        !(strstr(text, "run") || strstr(text, "create") || strstr(text, "--privileged")))
        return;
    struct variables variables = {.latest = model->variables ? model->variables->latest : NULL,
                                  .is_script = true};
    struct reading reading = *model;
    reading.dialect = DIALECT_SHELL;
    reading.variables = &variables;
    const struct node *commands = shell_commands(&reading, script, text, spans_lines);
    NODE_EACH(command, commands)
    note_assignments(&reading, &variables, command);
    read_commands(&reading, commands, from, 0);
}

static struct reading model_in(struct scan *scan, const char *folder) {
    return (struct reading){
        .scan = scan,
        .workload = {"docker run", RUNTIME_DOCKER, .examined = CONTAINER_CHECKS},
        .dialect = DIALECT_SHELL,
        .folder = folder,
        .project = project_of(scan, folder),
    };
}

void docker_read_script_file(const struct document *document, const char *text) {
    struct reading model = model_in(document->scan, path_parent(document->source->path));
    struct node script = {
        .text = text, .file = document->source->shown, .line = 1, .kind = NODE_TEXT};
    docker_read_script(&model, &script, document->source, true);
}

void docker_read_arguments(struct scan *scan, const strings *arguments) {
    struct source source = source_named(scan, "-");
    struct reading model = model_in(scan, scan->cwd);
    struct node command = {.kind = NODE_LIST}, commands = {.first = &command, .kind = NODE_LIST};
    struct node place = {.file = "command line", .line = 1}, **end = &command.first;
    size_t before = scan->understood;
    VEC_EACH (argument, arguments) {
        *end = node_saying(&place, *argument);
        end = &(*end)->next;
    }
    if (arguments->count == 1)
        docker_read_script(&model, command.first, &source, true);
    else
        read_commands(&model, &commands, &source, 0);
    if (scan->understood == before)
        scan_error(scan, (struct origin){0},
                   "what follows -- is not a `docker run` or `podman run` with an image");
}
