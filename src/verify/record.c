#include "verify/record.h"

#include <json.h>
#include <sha2.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "audit/log/fields.h"
#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/text.h"
#include "verify/probe/scene.h"
#include "verify/routing.h"
#include "verify/trial/launcher.h"

enum {
    RECORD_VERSION = 1,
    RECORD_SIZE_MAX = 16 << 20,
    CHANGES_LISTED = 6,
};

static strings *add_part(struct verification *verification, const char *name) {
    VEC_PUSH(&verification->fingerprint, (struct fingerprint_part){name, {0}});
    return &verification->fingerprint.at[verification->fingerprint.count - 1].lines;
}

static void add_digest(strings *lines, const char *path) {
    char digest[SHA256_DIGEST_STRING_LENGTH];
    if (path && SHA256File(path, digest))
        strings_add_once(lines, str_fmt("%s sha256:%.16s", shown(path), digest));
}

void fingerprint_take(struct verification *verification, const strings *launcher, bool lab) {
    AUTO_BUF struct buf time = {0};
    add_time(&time, wall_ms());
    verification->time = buf_keep(&time);
    struct utsname system = {0};
    uname(&system);
    strings_add_once(add_part(verification, "kernel"),
                     str_fmt("%s %s", system.release, system.version));
    strings_add_once(add_part(verification, "berm"), BERM_VERSION);
    strings *lines = add_part(verification, "launcher");
    if (launcher->count > 0)
        add_digest(lines, program_find(launcher->at[0]));
    lines = add_part(verification, "arguments");
    if (launcher->count > 0)
        VEC_PUSH(lines,
                 shown(str_fmt("%s%s", lab ? "(in the lab) " : "", launcher_text(launcher))));

    lines = add_part(verification, "policy");
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    const char *project = cwd ? repository_around(str_dup(cwd)) ?: str_dup(cwd) : "";
    settings_files files = launcher_files(launcher, project);
    files = launcher_all_settings(launcher, &files);
    VEC_EACH (file, &files)
        add_digest(lines, file->path);

    lines = add_part(verification, "mounts");
    mount_entries mounts = {0};
    mounts_read(&mounts);
    VEC_EACH (mount, &mounts)
        VEC_PUSH(lines, shown(str_fmt("%s (%s, %s)", mount->point, mount->type,
                                      mount->read_only ? "ro" : "rw")));
    lines = add_part(verification, "routes");
    struct routing routing;
    (void)routing_read(&routing);
    VEC_EACH (route, &routing.routes)
        if (address_class(&route->prefix) != CLASS_LINK_SCOPED)
            VEC_PUSH(lines, shown(str_fmt("%s%s", route->rejects ? "reject " : "",
                                          route_text(&routing, route))));
}

int verification_write(const struct verification *verification, const char *path) {
    AUTO_BUF struct buf out = {0};
    buf_printf(&out, "{\"record\":\"berm verify\",\"version\":%d", RECORD_VERSION);
    field_word(&out, "time", verification->time);
    field_word(&out, "subject", verification->subject);
    buf_add_str(&out, ",\n\"fingerprint\":{");
    VEC_EACH (part, &verification->fingerprint) {
        buf_printf(&out, "%s\n \"%s\":[", part == verification->fingerprint.at ? "" : ",",
                   part->name);
        VEC_EACH (line, &part->lines) {
            buf_add_str(&out, line == part->lines.at ? "\n  " : ",\n  ");
            add_json_string(&out, *line);
        }
        buf_add_byte(&out, ']');
    }
    buf_add_str(&out, "},\n\"findings\":[");
    VEC_EACH (result, &verification->findings) {
        buf_printf(&out, "%s\n {\"id\":\"%s\"", result->check ? "," : "", checks[result->check].id);
        field_word(&out, "status", status_name(result->status));
        field_word(&out, "evidence", shown(result->evidence));
        buf_add_byte(&out, '}');
    }
    buf_add_str(&out, "]}\n");
    /* Nothing in /dev may be replaced, and /dev/stdout or /dev/fd/3 can lead to a regular file. */
    struct stat info;
    bool in_dev = path_within(path, "/dev") && !path_within(path, "/dev/shm");
    int error = str_eq(path, "/dev/stdout") ? write_all(STDOUT_FILENO, out.data, out.size)
                : in_dev || (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
                    ? write_text(AT_FDCWD, path, out.data)
                    : replace_file(AT_FDCWD, path, 0644, out.data, out.size);
    return error < 0 ? fail_errno(error, "cannot write the record %s: %m", shown(path)) : 0;
}

static json_object *member(json_object *object, const char *name, json_type type) {
    json_object *value = NULL;
    return json_object_object_get_ex(object, name, &value) && json_object_is_type(value, type)
               ? value
               : NULL;
}

static const char *text_member(json_object *object, const char *name) {
    json_object *value = member(object, name, json_type_string);
    return value ? str_dup(json_object_get_string(value)) : "";
}

static bool take_record(json_object *top, struct verification *verification) {
    json_object *parts = member(top, "fingerprint", json_type_object);
    json_object *findings = member(top, "findings", json_type_array);
    if (!parts || !findings || json_object_array_length(findings) == 0)
        return false;
    verification->time = text_member(top, "time");
    verification->subject = text_member(top, "subject");
    json_object_object_foreach(parts, name, list) {
        if (!json_object_is_type(list, json_type_array))
            return false;
        strings *lines = add_part(verification, str_dup(name));
        for (size_t i = 0; i < json_object_array_length(list); i++)
            VEC_PUSH(lines,
                     str_dup(json_object_get_string(json_object_array_get_idx(list, i)) ?: ""));
    }
    /* A check that the record lacks counts as not applicable, so any finding of it is new. */
    for (enum check_id id = 0; id < CHECK_COUNT; id++)
        VEC_PUSH(&verification->findings, (struct result){id, STATUS_NOT_APPLICABLE, "", "", {0}});
    for (size_t i = 0; i < json_object_array_length(findings); i++) {
        json_object *finding = json_object_array_get_idx(findings, i);
        int id = check_find(text_member(finding, "id"));
        int status = status_find(text_member(finding, "status"));
        if (status < 0)
            return false;
        if (id >= 0)
            verification->findings.at[id] =
                (struct result){id, status, text_member(finding, "evidence"), "", {0}};
    }
    return true;
}

int verification_read(const char *path, struct verification *verification) {
    AUTO_BUF struct buf text = {0};
    int error = read_file(path, RECORD_SIZE_MAX, &text) ?: text_decode(&text);
    if (error < 0)
        return fail_errno(error, "cannot read the record %s: %m\nmake one with --record",
                          shown(path));
    json_object *top = json_tokener_parse(buf_str(&text));
    bool is_record = str_eq(text_member(top, "record"), "berm verify");
    bool is_ours = json_object_get_int(member(top, "version", json_type_int)) == RECORD_VERSION;
    bool taken = is_record && is_ours && take_record(top, verification);
    json_object_put(top);
    if (is_record && !is_ours)
        return fail("%s is a record of another version\nmake a new one with --record", shown(path));
    return taken ? 0
                 : fail("%s is not a record of berm verify, or is damaged\nmake one with --record",
                        shown(path));
}

static void remark(struct check_report *report, const char *kind, const char *text) {
    check_report_remark(report, (struct report_remark){kind, text});
}

static void list_missing(struct check_report *report, const char *what, const strings *from,
                         const strings *in) {
    size_t count = 0;
    VEC_EACH (line, from)
        if (!strings_have(in, *line) && count++ < CHANGES_LISTED)
            remark(report, "changed", str_fmt("%s %s", what, *line));
    if (count > CHANGES_LISTED)
        remark(report, "changed", str_fmt("%s %zu more", what, count - CHANGES_LISTED));
}

/* Numbers, such as a container's address, differ from run to run. */
static strings pieces_of(const char *evidence) {
    AUTO_BUF struct buf text = {0};
    for (const char *at = evidence; *at; at++)
        if (*at < '0' || *at > '9')
            buf_add_byte(&text, *at);
    strings pieces = str_split(buf_str(&text), EVIDENCE_SEPARATOR[0]);
    VEC_EACH (piece, &pieces)
        *piece = str_trim(*piece);
    return pieces;
}

static void compare_finding(const struct result *old, const struct result *new,
                            struct check_report *report) {
    const char *id = checks[new->check].id;
    if (new->status != old->status) {
        bool worse = new->status > old->status &&new->status >= STATUS_WARN;
        remark(report,
               worse                                                      ? REMARK_REGRESSION
               : old->status >= STATUS_WARN && new->status == STATUS_PASS ? "improved"
                                                                          : "changed",
               str_fmt("%s was %s and is now %s", id, status_name(old->status),
                       status_name(new->status)));
        return;
    }
    strings before = pieces_of(old->evidence), now = pieces_of(shown(new->evidence));
    strings spelt = str_split(new->evidence, EVIDENCE_SEPARATOR[0]);
    for (size_t i = 0; new->status == STATUS_FAIL &&i < now.count &&i < spelt.count; i++)
        if (!strings_have(&before, now.at[i]))
            remark(report, REMARK_REGRESSION,
                   str_fmt("%s has a new finding: %s", id, str_trim(spelt.at[i])));
}

void verification_compare(const struct verification *before, const struct verification *now,
                          struct check_report *report) {
    remark(report, "against", str_fmt("the record of %s", before->time));
    VEC_EACH (part, &now->fingerprint) {
        strings old = {0};
        VEC_EACH (earlier, &before->fingerprint)
            if (str_eq(earlier->name, part->name))
                old = earlier->lines;
        list_missing(report, str_fmt("%s: no longer", part->name), &old, &part->lines);
        list_missing(report, str_fmt("%s: now", part->name), &part->lines, &old);
    }
    for (size_t id = 0; id < CHECK_COUNT; id++)
        compare_finding(&before->findings.at[id], &now->findings.at[id], report);
}
