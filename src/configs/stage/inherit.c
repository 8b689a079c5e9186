/* When the destination is the workspace, it has no parents to search. So what a tool would have
 * found above gets a counterpart at the top. */
#include "configs/stage/staging.h"

#include <errno.h>
#include <json.h>
#include <strings.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"

enum {
    CONFIG_SIZE_MAX = 1 << 20
};

/* The rule of rebase_pattern(), for patterns that exist only once the config has run. */
static const char forwarder_start[] =
    "// Written by `berm stage`. The real config came from a parent folder, so its file\n"
    "// patterns are shortened to start at the workspace.\n"
    "import config from %s;\n\n"
    "const way = %s.split(\"/\");\n\n"
    "function matches(part, name) {\n"
    "  const marks = { \"*\": \".*\", \"?\": \".\", \"{\": \"(\", \"}\": \")\", \",\": \"|\" };\n"
    "  const source = part.replace(/[^\\w[\\]-]/g, (c) => marks[c] ?? `\\\\${c}`);\n"
    "  return new RegExp(`^${source}$`).test(name);\n"
    "}\n\n"
    "function rebase(pattern) {\n"
    "  if (Array.isArray(pattern)) return pattern.map(rebase);\n"
    "  if (typeof pattern !== \"string\") return pattern;\n"
    "  if (pattern.startsWith(\"!\")) return `!${rebase(pattern.slice(1))}`;\n"
    "  const parts = pattern.replace(/^\\.\\//, \"\").split(\"/\");\n"
    "  for (const name of way) {\n"
    "    if (!parts[0] || parts[0] === \"**\") break;\n"
    "    if (!matches(parts.shift(), name)) return `.berm/${pattern}`;\n"
    "  }\n"
    "  return parts.join(\"/\") || \"**/*\";\n"
    "}\n\n";

/* The rest lies where linters do not look. */
static const char forwarder_top[] =
    "// Written by `berm stage`, for a config that was in a parent folder.\n"
    "// prettier-ignore\n"
    "export { default } from %s;\n";

static const struct forwarder {
    const char *tool, *name, *code;
} forwarders[] = {
    {"ESLint", "eslint.config.mjs",
     "const entries = [await config].flat(Infinity).map((entry) => {\n"
     "  const moved = { ...entry };\n"
     "  for (const key of [\"files\", \"ignores\"])\n"
     "    if (moved[key]) moved[key] = rebase(moved[key]);\n"
     "  return moved;\n"
     "});\n\n"
     "export default [{ ignores: [\"eslint.config.mjs\"] }, ...entries];\n"},
    {"Prettier", "prettier.config.mjs",
     "const move = (files) =>\n"
     "  [files ?? []].flat().map((one) => (one.includes(\"/\") ? `./${rebase(one)}` : one));\n\n"
     "export default {\n"
     "  ...config,\n"
     "  overrides: (config.overrides ?? []).map((entry) => ({\n"
     "    ...entry,\n"
     "    files: move(entry.files),\n"
     "    excludeFiles: move(entry.excludeFiles),\n"
     "  })),\n"
     "};\n"},
};

static bool is_there(const struct staging *staging, const char *name) {
    AUTO_CLOSE int fd = open_no_links(staging->fd, name, O_PATH, 0);
    return fd != -ENOENT;
}

/* The named member of a package.json as JSON text, or NULL. */
static const char *package_member(const char *text, const char *name) {
    json_object *package = json_tokener_parse(text);
    json_object *member = NULL;
    const char *found = NULL;
    int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    if (json_object_object_get_ex(package, name, &member) && member)
        found = str_fmt("%s\n", json_object_to_json_string_ext(member, flags));
    json_object_put(package);
    return found;
}

static const char *staged_text(const struct staging *staging, const char *name) {
    AUTO_BUF struct buf text = {0};
    read_file_no_links(staging->fd, name, CONFIG_SIZE_MAX, &text);
    return buf_keep(&text);
}

static bool has_config_for(const struct staging *staging, const char *tool) {
    for (const struct config_name *row = config_names; row->stem; row++) {
        strings names = str_eq(row->tool, tool) ? config_spellings(row) : (strings){0};
        VEC_EACH (name, &names)
            if (is_there(staging, *name))
                return true;
    }
    return str_eq(tool, "Prettier") &&
           package_member(staged_text(staging, "package.json"), "prettier");
}

static const char *quoted(const char *text) {
    json_object *string = json_object_new_string(text);
    text = str_dup(json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(string);
    return text;
}

static int write_at_top(struct staging *staging, const char *name, const char *text) {
    return stage_write(staging, path_join(staging->destination, name), 0644, text, strlen(text));
}

static int bring_down(struct staging *staging, const struct projected *file, const char *folder,
                      const struct config_name *row, const char *name) {
    enum config_kind kind = config_kind_of(row, name);
    ARRAY_EACH (forwarder, forwarders) {
        if (kind != CONFIG_SCRIPT || !str_eq(forwarder->tool, row->tool))
            continue;
        const char *aside = path_parent(staging->staged_top);
        const char *body = path_below(path_join(aside, forwarder->name), staging->destination);
        const char *real = path_below(staged_path(staging, file->path), aside);
        const char *start = str_fmt(forwarder_start, quoted(str_fmt("./%s", real)),
                                    quoted(path_below(staging->request->workspace, folder)));
        return write_at_top(staging, body, str_fmt("%s%s", start, forwarder->code))
                   ?: write_at_top(staging, forwarder->name,
                                   str_fmt(forwarder_top, quoted(str_fmt("./%s", body))));
    }
    return write_at_top(
        staging, name,
        stage_rewrite(staging, file->path, kind, file->content, staging->destination));
}

static const struct projected *file_behind(const struct staging *staging,
                                           const struct projected *file) {
    if (file->kind != PROJECTED_LINK)
        return file;
    const char *target = path_clean(path_join(path_parent(file->path), file->content));
    VEC_EACH (other, &staging->request->projection->files)
        if (other->kind == PROJECTED_FILE && str_eq(other->path, target))
            return other;
    return NULL;
}

static int inherit_file(struct staging *staging, const struct projected *file, const char *folder) {
    const char *name = path_below(file->path, folder);
    const struct config_name *row = name && *name ? config_named(name) : NULL;
    if (!row || !(file = file_behind(staging, file)))
        return 0;
    const char *options =
        row->kind == CONFIG_PACKAGE ? package_member(file->content, "prettier") : NULL;
    if (options && !has_config_for(staging, "Prettier"))
        return write_at_top(
            staging, ".prettierrc.json",
            stage_rewrite(staging, file->path, CONFIG_LINT, options, staging->destination));
    if (!(row->flags & INHERITED) || str_eq(name, ".editorconfig") ||
        has_config_for(staging, row->tool))
        return 0;
    return bring_down(staging, file, folder, row, name);
}

/* Links, not copies: Node resolves a package's own imports from where it really is, so each still
 * finds the versions that it had. */
static int inherit_modules(struct staging *staging, const char *from, const char *to, bool nested) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(staging->fd, path_below(from, staging->destination));
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        const char *name = entry->d_name;
        bool is_group =
            !nested && entry->d_type == DT_DIR && (*name == '@' || str_eq(name, ".bin"));
        int error = 0;
        if (is_group)
            error = inherit_modules(staging, path_join(from, name), path_join(to, name), true);
        else if (*name != '.')
            error = stage_link(staging, path_join(to, name), path_join(from, name));
        /* The workspace's own comes first. */
        if (error < 0 && error != -EEXIST && error != -ELOOP && error != -ENOTDIR)
            return error;
    }
    return 0;
}

/* Appends the sections that concern the workspace. Returns true if the file says root = true. */
static bool add_sections(const char *text, const char *way, struct buf *out) {
    bool is_root = false;
    bool in_preamble = true;
    bool applies = false;
    strings lines = str_split(str_after(text, "\xef\xbb\xbf") ?: text, '\n');
    VEC_EACH (each, &lines) {
        const char *line = str_trim(*each);
        if (*line == '[' && str_ends(line, "]")) {
            const char *pattern = keep_copy(line + 1, strlen(line) - 2);
            bool anchored = *way && strchr(pattern, '/');
            pattern = anchored ? rebase_pattern(pattern, way) : pattern;
            in_preamble = false;
            if ((applies = pattern != NULL))
                buf_printf(out, "\n[%s%s]\n", anchored && *pattern != '*' ? "/" : "", pattern);
        } else if (in_preamble) {
            is_root = is_root || (strncasecmp(line, "root", 4) == 0 && strcasestr(line, "true"));
        } else if (applies && *line) {
            buf_printf(out, "%s\n", line);
        }
    }
    return is_root;
}

/* EditorConfig merges every file up to the one marked as root, the nearest last. */
static int inherit_editorconfig(struct staging *staging) {
    const char *workspace = staging->request->workspace;
    AUTO_BUF struct buf own = {0};
    bool done = add_sections(staged_text(staging, ".editorconfig"), "", &own);
    const char *merged = buf_keep(&own);
    for (const char *folder = workspace; !done && !str_eq(folder, staging->top);) {
        folder = path_parent(folder);
        VEC_EACH (file, &staging->request->projection->files) {
            if (file->personal || !str_eq(file->path, path_join(folder, ".editorconfig")) ||
                !file_behind(staging, file))
                continue;
            AUTO_BUF struct buf above = {0};
            done = add_sections(file_behind(staging, file)->content, path_below(workspace, folder),
                                &above);
            merged = str_fmt("%s%s", buf_str(&above), merged);
        }
    }
    if (strlen(merged) == own.size)
        return 0;
    return write_at_top(staging, ".editorconfig", str_fmt("root = true\n%s", merged));
}

int stage_inherit(struct staging *staging) {
    int error = inherit_editorconfig(staging);
    for (const char *folder = staging->request->workspace; !str_eq(folder, staging->top);) {
        folder = path_parent(folder);
        VEC_EACH (file, &staging->request->projection->files) {
            if (error < 0 || file->personal)
                continue;
            if (file->kind != PROJECTED_FOLDER)
                error = inherit_file(staging, file, folder);
            else if (str_eq(path_parent(file->path), folder))
                error = inherit_modules(staging, staged_path(staging, file->path),
                                        path_join(staging->destination, "node_modules"), false);
        }
    }
    if (error < 0)
        return fail_errno(error, "cannot write the parent folders' configs into %s: %m",
                          shown(staging->destination));
    return 0;
}
