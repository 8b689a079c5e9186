/* The small readers of text: rules, URLs, paths, a proxy's reply, and the diff. */
#include "changes/lines.h"

#include "base/path.h"
#include "catalog/triggers.h"
#include "fuzz.h"
#include "net/dns/resolv_conf.h"
#include "net/proxy/choice.h"
#include "net/proxy/tunnel.h"
#include "net/url.h"

/* A rule matches what it names, and a name's rule nothing beside it. */
static void check_rule(struct net_rule rule) {
    net_rules rules = {&rule, 1, 1};
    if (rule.kind == RULE_ADDRESS || rule.kind == RULE_RANGE)
        REQUIRE(rules_for_address(&rules, &rule.address, SOME_PORT));
    if (rule.kind != RULE_NAME && rule.kind != RULE_DOMAIN)
        return;
    REQUIRE(is_clean_host_name(rule.host));
    const char *below = rule.kind == RULE_DOMAIN ? "a." : "";
    REQUIRE(rules_for_name(&rules, str_fmt("%s%s", below, rule.host), SOME_PORT));
    REQUIRE(!rules_for_name(&rules, str_fmt("%sx%s", below, rule.host), SOME_PORT));
}

static void read_rule(struct reader input) {
    const char *text = as_text(input);
    struct net_rule rule;
    if (net_rule_parse(text, &rule) == 0)
        check_rule(rule);
    if (net_opening_parse(text, &rule) == 0)
        REQUIRE(rule.kind != RULE_ANY && rule.kind != RULE_DOMAIN);
    net_publication_parse(text, &(struct net_publication){0});
}

static void read_url(struct reader input) {
    struct url url;
    if (!url_parse(as_text(input), 1080, &url))
        return;
    check_rule(url.server);
    const char *header = url.login ? proxy_login_header(url.login) : "";
    REQUIRE(!*header || str_eq(header + strcspn(header, "\r\n"), "\r\n"));
}

static void read_resolv_conf(struct reader input) {
    struct resolv_conf conf = resolv_conf_parse(as_text(input));
    VEC_EACH (domain, &conf.search)
        REQUIRE(is_clean_host_name(*domain));
}

static void read_proxy_reply(struct reader input) {
    const char *text = as_text(input);
    unsigned long status, again;
    size_t size = tunnel_read_head(text, &status);
    REQUIRE(size <= strlen(text) && tunnel_read_head(keep_copy(text, size), &again) == size);
    REQUIRE(status == again); /* what follows the head is the server's */
}

/* Neither letter case nor a folder above hides a trigger. */
static void read_path(struct reader input) {
    const char *clean = path_clean(str_fmt("/%s", as_text(input))), *path = clean + 1;
    REQUIRE(str_eq(path_clean(path_join("/w/app", path_relative(clean, "/w/app"))), clean));
    if (!*path)
        return;
    char *upper = keep_copy(path, strlen(path));
    for (char *at = upper; *at; at++)
        *at = *at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at;
    const struct trigger *trigger = trigger_find(path).trigger;
    REQUIRE(trigger_find(upper).trigger == trigger);
    REQUIRE(!trigger || trigger_find(str_fmt("x/%s", path)).trigger);
    REQUIRE(trigger_in_git_folder(upper) == trigger_in_git_folder(path));
    trigger_below(path);
}

/* The edits spell out both texts, and every change is in a hunk. */
static void compare(struct reader input) {
    struct buf old = as_buf(take_part(&input)), new = as_buf(input);
    AUTO_BUF struct buf kept = {0}, made = {0};
    struct line_edits edits = {0};
    lines_compare(&old, &new, &edits);
    VEC_EACH (edit, &edits) {
        buf_add(&kept, edit->text, edit->mark == '+' ? 0 : edit->size);
        buf_add(&made, edit->text, edit->mark == '-' ? 0 : edit->size);
    }
    REQUIRE(kept.size == old.size && memcmp(buf_str(&kept), old.data, old.size) == 0);
    REQUIRE(made.size == new.size &&memcmp(buf_str(&made), new.data, new.size) == 0);
    size_t changes = 0;
    for (struct hunk hunk = {0}; next_hunk(&edits, &hunk);)
        for (size_t i = hunk.first; i < hunk.end; i++)
            changes += edits.at[i].mark != ' ';
    REQUIRE(changes == edits.added + edits.removed);
    line_edits_free(&edits);
}

void fuzz(struct reader input) {
    static void (*const readers[])(struct reader) = {read_rule,        read_url,  read_resolv_conf,
                                                     read_proxy_reply, read_path, compare};
    size_t reader = take_choice(&input, COUNT(readers));
    readers[reader](input);
}
