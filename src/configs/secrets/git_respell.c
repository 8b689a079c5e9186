#include "configs/secrets/git_respell.h"

#include "configs/secrets/scanner.h"
#include "git/config.h"

static void spell_git_setting(const char *text, const struct git_setting *setting,
                              struct buf *out) {
    const char *name = text + setting->start;
    buf_printf(out, "%.*s = \"", (int)strspn(name, NAME_CHARS "-"), name);
    for (const char *at = setting->value; *at; at++) {
        if (strchr("\\\"\n", *at))
            buf_add_byte(out, '\\');
        buf_add_byte(out, *at == '\n' ? 'n' : *at);
    }
    buf_add_byte(out, '"');
}

void respell_git_secrets(const char *text, const struct syntax *syntax, struct buf *out) {
    git_settings settings = {0};
    git_config_parse(text, strlen(text), &settings);
    size_t copied = 0;
    VEC_EACH (setting, &settings) {
        size_t gap = setting->start - setting->header_end;
        bool shares_line = setting->header_end && !memchr(text + setting->header_end, '\n', gap);
        bool plain = setting->start + strcspn(text + setting->start, "\"\\\r\n") >= setting->end;
        /* Lone carriage returns end lines for the scan, though not for git. */
        if (!setting->value || strchr(setting->value, '\r') || (plain && !shares_line))
            continue;
        AUTO_BUF struct buf line = {0};
        AUTO_BUF struct buf written = {0};
        spell_git_setting(text, setting, &line);
        buf_add(&written, text + setting->start, setting->end - setting->start);
        if (!scan_secrets(line.data, syntax).count && !scan_secrets(written.data, syntax).count)
            continue;
        buf_add(out, text + copied, setting->start - copied);
        buf_printf(out, "%s%s", shares_line ? "\n\t" : "", line.data);
        copied = setting->end;
    }
    buf_add_str(out, text + copied);
}
