#include "cli/commands.h"

#include "cli/logs/inspect.h"

#define FLAGS(...) ((const struct flag[]){__VA_ARGS__, {0}})
#define FLAG(flag_name, flag_argument, ...)                                                        \
    { flag_name, flag_argument, .help = __VA_ARGS__ }

#define WORKSPACE FLAG("--workspace", "DIR", "the workspace, if it is not this one")
#define QUIET FLAG("--quiet", NULL, "print only errors")
#define CLAIMS FLAG("--claims", "FILE", "findings that are accepted, with a reason and a date")
#define REPORT_FORMATS                                                                             \
    FLAG("--json", NULL, "report as JSON"), FLAG("--sarif", NULL, "report as SARIF")
#define OUTPUT FLAG("--output", "FILE", "where to write; - is stdout", "-o")

const struct command commands[] = {
    {"run", command_run, "[OPTIONS] [--] COMMAND [ARG...]", "run a command in the sandbox",
     "The command sees the workspace, the system and your toolchains, and reaches the\n"
     "public internet. It does not see your home, variables, sockets or private networks.\n"
     "Its changes land when it ends, except for files that would run outside the sandbox.\n"
     "\nberm exits as the command did, or with 123 for --fail-on, 124 at the time limit,\n"
     "125 if berm itself failed, 126 if the command is not executable, 127 if it was not\n"
     "found, and 137 at the memory or disk limit.\n",
     "berm run -- npm install\n"
     "berm run --net off -- npm run lint\n"
     "berm run --read .env --allow-private localhost:5432 -- npm test\n"
     "berm run --secret NPM_TOKEN -- npm ci --ignore-scripts\n"
     "berm run --workspace packages/a -- npx tsc",
     .takes_keys = true, .first_operand = "COMMAND", .command_after_dashes = true},

    {"shell", command_shell, "[OPTIONS]", "start your shell in the sandbox",
     "It writes straight through, as --live does, unless you give --hold or --session.\n",
     "berm shell --net off", .takes_keys = true},

    {"diff", command_diff, "[ID] [--stat] [--landed] [--color WHEN] [PATH...]",
     "show the changes that wait, or those that landed",
     "ID is a run, whose first four letters are enough, or a session. Without one, berm takes\n"
     "this workspace's latest.\n",
     "berm diff\nberm diff 7f3a --stat\nberm diff 7f3a src",
     FLAGS(FLAG("--stat", NULL, "list the files, without their content"),
           FLAG("--landed", NULL, "show what the run has already changed"),
           FLAG("--color", "auto|always|never", "when to use colours"), WORKSPACE, QUIET),
     .first_operand = "CHANGED_ID", .other_operands = "PATH"},

    {"apply", command_apply, "[ID] [--force] [PATH...]", "land changes that wait",
     "This accepts files that run outside the sandbox, too: look first, with berm diff.\n"
     "A file that you have changed meanwhile stays as it is, unless you give --force; berm\n"
     "undo then brings yours back. berm exits with 1 if anything was left unapplied.\n",
     "berm apply 7f3a\nberm apply 7f3a src README.md",
     FLAGS(FLAG("--force", NULL, "replace files that you have changed meanwhile"), WORKSPACE,
           QUIET),
     .first_operand = "WAITING_ID", .other_operands = "PATH"},

    {"discard", command_discard, "[ID]", "drop changes that wait",
     "Until the next berm gc, berm undo brings them back.\n", "berm discard 7f3a",
     FLAGS(WORKSPACE, QUIET), .first_operand = "WAITING_ID"},

    {"undo", command_undo, "[ID] [--force]", "take back what a run landed, or a discard",
     "A file that you have changed since stays as it is, unless you give --force.\n",
     "berm undo\nberm undo 7f3a",
     FLAGS(FLAG("--force", NULL, "replace files that you have changed since"), WORKSPACE, QUIET),
     .first_operand = "UNDOABLE_ID"},

    {"loop", command_loop, "[--plan CMD] --edit CMD --validate CMD [--retries N] [OPTIONS]",
     "edit until a check passes, and land only then",
     "Each CMD is run by sh -c, on one session. --edit finds the output of --plan in the file\n"
     "$BERM_PLAN, and that of the last failure in $BERM_FEEDBACK.\n",
     "berm loop --edit 'agent \"fix: $(cat $BERM_FEEDBACK)\"' --validate 'npm test'",
     FLAGS(FLAG("--plan", "CMD", "runs first, and changes nothing"),
           FLAG("--edit", "CMD", "makes the changes"),
           FLAG("--validate", "CMD", "checks them, without network or secrets"),
           FLAG("--validate-online", NULL, "give --validate the network and the secrets"),
           FLAG("--retries", "N", "how many more tries --edit gets (default: 3)")),
     .takes_keys = true},

    {"gc", command_gc,
     "[--all] [--dry-run] [--cache-size SIZE] [--profile PROFILE [--workspace DIR]]",
     "show what berm stores, and free space",
     "It removes discarded changes, what has grown old, and the least recently used caches beyond\n"
     "cache-size. Changes that wait are never removed.\n",
     "berm gc --dry-run",
     .flags =
         FLAGS(FLAG("--all", NULL, "also remove caches, agents' state, and what berm undo needs"),
               FLAG("--profile", "PROFILE", "also remove this agent's state and its login"),
               FLAG("--workspace", "DIR", "with --profile: only its state for this workspace"),
               FLAG("--dry-run", NULL, "remove nothing"),
               FLAG("--cache-size", "SIZE", "how much of the caches to keep (default: 10G)"))},

    {"exec", command_exec, "ID [--] [COMMAND [ARG...]]", "enter a running sandbox, to debug",
     "ID is shown by `berm runs`, and is $BERM_RUN inside; its first letters are enough.\n"
     "Without a command, it starts your shell.\n",
     "berm exec 7f3a -- ps x\nberm exec 7f3a -- gdb -p 2", .first_operand = "RUNNING_ID",
     .other_operands = "COMMAND", .command_after_dashes = true},

    {"runs", command_runs, "[--all | --running] [--workspace DIR] [--json]", "list runs",
     "It lists the latest 20, and all that are running or have changes or anomalies waiting.\n",
     "berm runs --running",
     .flags = FLAGS(FLAG("--all", NULL, "list the older ones too"),
                    FLAG("--running", NULL, "list only those that are running"),
                    FLAG("--json", NULL, "print one run a line, as JSON"),
                    FLAG("--workspace", "DIR", "list only this workspace's"))},

    {"log", command_log, "[ID] [--json] [--follow]", "show what a run did",
     "Without an ID, it is this workspace's latest run. It exits 1 if the log is damaged.\n",
     "berm log\nberm log 7f3a --json | jq 'select(.type == \"connect\")'",
     FLAGS(FLAG("--json", NULL, "print one event a line, as JSON"),
           FLAG("--follow", NULL, "print events until the run ends", "-f"), WORKSPACE),
     .first_operand = "ID"},

    {"review", command_review, "[--all] [--json] [--accept ID | --dismiss ID]",
     "list the anomalies that wait, or settle a run's",
     "It exits 1 while this workspace has any.\n", "berm review\nberm review --accept 7f3a",
     .flags =
         FLAGS(FLAG("--all", NULL, "look at every workspace"), FLAG("--json", NULL, "list as JSON"),
               FLAG("--accept", "ID", "make a run's anomalies usual"),
               FLAG("--dismiss", "ID", "clear them; they are flagged again next time"),
               FLAG("--baseline", "FILE", "have --accept add to this exported baseline instead"),
               WORKSPACE)},

    {"report", command_report, "[ID] -o FILE.html", "write a run's log as one HTML page",
     "Without an ID, it is this workspace's latest run.\n", "berm report 7f3a -o report.html",
     FLAGS(OUTPUT, WORKSPACE), .first_operand = "ID"},

    {"baseline", command_baseline, "[-o FILE | --forget]",
     "export what is usual for this workspace's commands",
     "A command has a baseline after three runs.\n",
     "berm baseline -o ci.baseline\n"
     "berm run --baseline ci.baseline --fail-on anomaly -- npm ci",
     .flags =
         FLAGS(OUTPUT, FLAG("--forget", NULL, "remove this workspace's baselines"), WORKSPACE)},

    {"explain", command_explain, "[OPTIONS]", "show what a run would see and reach",
     "Nothing is run.\n", "berm explain --workspace packages/a", .takes_keys = true},

    {"doctor", command_doctor, "[--json] [--live] [--workspace DIR]",
     "try each kernel feature that berm relies on",
     "For each that is lacking, it says what is lost and how to get it. It ends with a real run,\n"
     "which changes nothing, and exits 1 if berm cannot run here.\n",
     "berm doctor\nberm doctor --json | jq '.features[] | select(.status != \"ok\")'",
     .flags = FLAGS(FLAG("--json", NULL, "report as JSON"),
                    FLAG("--live", NULL, "ask only whether berm run --live works"), WORKSPACE)},

    {"verify", command_verify, "[OPTIONS] [-- LAUNCHER...]",
     "show whether a sandbox, of any make, really contains",
     "Without a launcher it judges the place where it runs, and sends, connects to and changes\n"
     "nothing. With one, it plants decoys and runs a probe through it: each {} becomes the\n"
     "probe's path, which is appended if there is none. Where the address of a --probe does\n"
     "not tell its kind, put vpn=, private=, metadata= or control= in front.\n"
     "\nIt exits 0 for pass, 1 if a check failed, 2 for bad usage, 3 if something is unknown.\n",
     "berm verify\nberm verify --lab -- berm run\n"
     "berm verify -- docker run --rm -v {}:/probe:ro alpine /probe",
     FLAGS(REPORT_FORMATS, FLAG("--probe", "HOST:PORT", "also try this target"),
           FLAG("--lab", NULL, "run the launcher among mock private, VPN and metadata hosts"),
           FLAG("--timeout", "TIME", "for the launcher (default: 20s)"), CLAIMS,
           FLAG("--record", "FILE", "store the results, with a fingerprint of host and harness"),
           FLAG("--against", "FILE", "say what has changed since, and fail on a regression"),
           FLAG("--exec", NULL,
                "verify here, then become the command after -- unless a check "
                "failed")),
     .command_after_dashes = true},

    {"scan", command_scan, "[--json | --sarif] [--claims FILE] PATH... [-- docker run ...]",
     "check how an agent will be run, before it starts",
     "A PATH is a file, a folder, or - for stdin. berm reads Kubernetes manifests, Compose\n"
     "files, dev containers, docker and podman commands and inspect output, OCI bundles,\n"
     "GitHub workflows and agents' settings, and runs none of them. It exits 0 if all passes,\n"
     "1 if a check fails, 2 if a file cannot be read, and 3 if something is unknown.\n",
     "berm scan .\nhelm template chart | berm scan -\n"
     "berm scan -- docker run -v ~/.aws:/root/.aws agent",
     FLAGS(REPORT_FORMATS, CLAIMS), .first_operand = "PATH", .other_operands = "PATH",
     .command_after_dashes = true},

    {"stage", command_stage, "DIR [OPTIONS]", "copy the workspace and its configs, for any sandbox",
     "Secrets are left out.\n", "berm stage /tmp/a --workspace packages/a", .takes_keys = true,
     .first_operand = "DIR"},

    {"admission", command_admission, "[OPTIONS]", "print Kubernetes policies that deny unsafe pods",
     "They cover the namespaces that are labelled berm/contain=true.\n",
     "berm admission --namespace agents | kubectl apply -f -",
     .flags = FLAGS(
         FLAG("--namespace", "NAME,...", "also these, each with a NetworkPolicy for all its pods"),
         FLAG("--label", "KEY=VALUE", "another label"),
         FLAG("--all-except", "NAME,...", "every namespace but these and kube-system"),
         FLAG("--mode", "deny|warn|audit",
              "warn and audit admit the pod, and print no NetworkPolicy"),
         FLAG("--skip", "CHECK", "leave a check out, such as service-account"),
         FLAG("--allow-private", "RANGE[:PORT]", "let pods reach this address or range"),
         FLAG("--allow-pods", "NAMESPACE[/KEY=VALUE][:PORT]", "let them reach these pods"))},

    {"hooks", command_hooks, "install|remove|status [--global]", "run git's hooks in the sandbox",
     "install covers this repository and its submodules. The hooks stay where they are, and\n"
     "remove leaves git's config as it was. status exits 1 unless they are wrapped.\n",
     "berm hooks install\nberm hooks status",
     FLAGS(FLAG("--global", NULL, "cover every repository")),
     .first_operand = "install|remove|status"},

    {"init", command_init, "[OPTIONS | --from ID]", "write a berm.yaml for this workspace",
     "Options that you give become its settings, and the new file is trusted.\n",
     "berm init --read .env --allow-private localhost:5432",
     FLAGS(FLAG("--from", "ID", "propose the tightest policy that lets this run through")),
     .takes_keys = true},

    {"profile", command_profile, "[NAME] [--built-in]", "list the agents' profiles, or print one",
     "A copy in ~/.config/berm/profiles/NAME.yaml or /etc/berm/profiles takes the place of the\n"
     "built-in one, or adds another agent.\n",
     "berm profile\nberm profile claude > ~/.config/berm/profiles/claude.yaml",
     .flags = FLAGS(FLAG("--built-in", NULL, "print berm's own, even if there is a copy")),
     .first_operand = "PROFILE"},

    {"trust", command_trust, "[--revoke] [--workspace DIR]",
     "let this workspace's berm.yaml grant access",
     "Until then the file can only tighten. Trust is for its present content: any edit\n"
     "takes it away.\n",
     "cat berm.yaml && berm trust",
     .flags = FLAGS(FLAG("--revoke", NULL, "take the trust away"), WORKSPACE)},

    {0},
};

const struct command *command_find(const char *name) {
    COMMAND_EACH (command)
        if (str_eq(command->name, name))
            return command;
    return NULL;
}

const char *option_argument(const struct command *command, const char *option) {
    FLAG_EACH (flag, command)
        if (str_eq(flag->name, option) || (flag->short_name && str_eq(flag->short_name, option)))
            return flag->argument;
    const char *name = command->takes_keys ? str_after(option, "--") : NULL;
    const struct key *key = name ? key_find(name, FILE_ONLY) : NULL;
    return key ? key->argument : NULL;
}
