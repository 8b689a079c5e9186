/* Runs at build time: generate CPU_FAMILY OUTPUT.c
 *
 * libseccomp supplies each ABI's call numbers, but not the code. The kernel takes over a
 * microsecond per instruction to load a filter, and libseccomp spends a test on every call: 950
 * instructions. A search over runs of neighbouring calls needs a quarter of that. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calls.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Every ABI that a kernel for the CPU runs; all are little-endian. x32 shares x86-64's token, and
 * its numbers lie above the last run, where every call gets ENOSYS. */
static const struct target {
    const char *cpu_family;
    uint32_t abis[2];
} targets[] = {
    {"x86_64", {SCMP_ARCH_X86_64, SCMP_ARCH_X86}},
    {"aarch64", {SCMP_ARCH_AARCH64, SCMP_ARCH_ARM}},
};

static const struct {
    uint32_t first, end;
} call_numbers[] = {{0, 1024}, {0x0f0000, 0x0f0010} /* arm's private calls */};

/* Each run loads one program, so a variant costs the others nothing. */
static const struct variant {
    const char *name;
    enum {
        WHOLE,
        NESTING,
        ON_TOP /* of another, so it allows whatever it does not refuse */
    } kind;
    const struct refusal *refusals[4];
} variants[] = {
    {"filter_usual", WHOLE, {refusals, mount_refusals}},
    {"filter_without_setuid",
     WHOLE,
     {refusals, mount_refusals, setuid_refusals, unreadable_mode_refusals}},
    {"filter_nesting", NESTING, {refusals}},
    {"filter_nesting_gated", NESTING, {refusals, setuid_refusals, capability_refusals}},
    {"filter_offline", ON_TOP, {offline_refusals}},
};

/* The program is written from its end, so that every jump's target is known. A label counts
 * instructions from the end. */
typedef unsigned label;
static struct sock_filter code[BPF_MAXINSNS];
static label size;

/* Calls from `first` up to the next run's go to `target`. */
struct run {
    uint32_t first;
    label target;
};

static _Noreturn void die(const char *why) {
    fprintf(stderr, "seccomp generator: %s\n", why);
    exit(1);
}

static label emit(struct sock_filter instruction) {
    if (size == COUNT(code))
        die("the program is too long");
    code[size] = instruction;
    return size++;
}

static label near(label target) {
    enum {
        REACH = 250
    }; /* of 255, leaving room for the other branch's step */
    if (size - target <= REACH)
        return target;
    return emit((struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, size - target - 1));
}

static label branch(uint16_t test, uint32_t value, label yes, label no) {
    yes = near(yes);
    no = near(no);
    return emit(
        (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, value, size - yes - 1, size - no - 1));
}

/* Falls through to the instruction that was written last. */
static label load(size_t offset) {
    return emit((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
}

/* The low half: the kernel ignores the rest of an int, so a test of all 64 bits could be dodged. */
static label load_argument(unsigned index) {
    return load(offsetof(struct seccomp_data, args) + (index * sizeof(uint64_t)));
}

static label verdict(uint32_t action) {
    for (label at = 0; at < size; at++)
        if (code[at].code == (BPF_RET | BPF_K) && code[at].k == action)
            return at;
    return emit((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action));
}

static bool is_listed(const char *names, const char *call) {
    size_t length = strlen(call);
    for (const char *at = names; (at = strstr(at, call)); at++)
        if ((at == names || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

static label refuse_where_listed(const struct refusal *row, const char *call, label otherwise) {
    for (; row && row->calls; row++) {
        if (!is_listed(row->calls, call))
            continue;
        label refused = verdict(SECCOMP_RET_ERRNO | (unsigned)row->error);
        for (const struct test *test = row->tests; test < row->tests + 2 && test->value; test++) {
            branch(test->exact ? BPF_JEQ : BPF_JSET, test->value, refused, otherwise);
            refused = load_argument(test->argument);
        }
        otherwise = refused;
    }
    return otherwise;
}

static label check_family(label allowed) {
    label next = verdict(SECCOMP_RET_ERRNO | EAFNOSUPPORT);
    for (size_t i = 0; i < COUNT(socket_families); i++)
        next = branch(BPF_JEQ, (uint32_t)socket_families[i], allowed, next);
    return load_argument(0);
}

/* send() is sendto() without an address, and is far too common to report. */
static label check_address_size(label reported) {
    label next = verdict(SECCOMP_RET_ALLOW);
    next = branch(BPF_JEQ, sizeof(struct sockaddr_in), reported, next);
    branch(BPF_JEQ, sizeof(struct sockaddr_in6), reported, next);
    return load_argument(5);
}

static label check_first_argument(uint16_t test, uint32_t value, label reported) {
    branch(test, value, reported, verdict(SECCOMP_RET_ALLOW));
    return load_argument(0);
}

static label report(unsigned kind, const struct variant *variant) {
    bool makes_users = CALLS_NEW_USERS & 1U << kind;
    if (makes_users && variant->kind == NESTING)
        return verdict(SECCOMP_RET_ALLOW);
    label reported = verdict(SECCOMP_RET_USER_NOTIF | kind);
    if (kind == CALL_UNLINKAT) {
        branch(BPF_JSET, AT_REMOVEDIR, reported, verdict(SECCOMP_RET_ALLOW));
        return load_argument(2);
    }
    return makes_users           ? check_first_argument(BPF_JSET, CLONE_NEWUSER, reported)
           : kind == CALL_PARENT ? check_first_argument(BPF_JEQ, PRCTL_BERM, reported)
           : kind == CALL_SENDTO ? check_address_size(reported)
                                 : reported;
}

static label judge_by_lists(const char *call, const struct variant *variant) {
    label target = verdict(SECCOMP_RET_ERRNO | ENOSYS);
    if (variant->kind == NESTING && is_listed(nesting_calls, call))
        target = verdict(SECCOMP_RET_ALLOW);
    for (size_t i = 0; i < COUNT(allowed_calls); i++)
        if (is_listed(allowed_calls[i], call))
            target = verdict(SECCOMP_RET_ALLOW);
    for (unsigned kind = 1; kind < COUNT(reported_calls); kind++)
        if (strcmp(reported_calls[kind], call) == 0)
            target = report(kind, variant);
    return is_listed(calls_with_family, call) ? check_family(target) : target;
}

static label judge(const char *call, const struct variant *variant) {
    label target =
        variant->kind == ON_TOP ? verdict(SECCOMP_RET_ALLOW) : judge_by_lists(call, variant);
    for (size_t i = 0; i < COUNT(variant->refusals); i++)
        target = refuse_where_listed(variant->refusals[i], call, target);
    return target;
}

static label search(const struct run *runs, size_t count) {
    if (count == 1)
        return runs->target;
    size_t half = count / 2;
    label above = search(runs + half, count - half);
    return branch(BPF_JGE, runs[half].first, above, search(runs, half));
}

static label judge_abi(uint32_t abi, const struct variant *variant) {
    static struct run runs[BPF_MAXINSNS];
    size_t count = 0;
    for (size_t i = 0; i < COUNT(call_numbers); i++) {
        for (uint32_t number = call_numbers[i].first; number < call_numbers[i].end; number++) {
            char *call = seccomp_syscall_resolve_num_arch(abi, (int)number);
            bool known = call && number + 1 < call_numbers[i].end; /* ends on a refusal */
            label target = known ? judge(call, variant) : verdict(SECCOMP_RET_ERRNO | ENOSYS);
            free(call);
            if (count == 0 || runs[count - 1].target != target)
                runs[count++] = (struct run){number, target};
        }
    }
    if (count < 2)
        die("libseccomp knows no calls for an ABI");
    search(runs, count);
    return load(offsetof(struct seccomp_data, nr));
}

static void write_program(FILE *out, const struct target *target, const struct variant *variant) {
    const char *name = variant->name;
    size = 0;
    label next = verdict(SECCOMP_RET_ERRNO | ENOSYS);
    for (size_t i = COUNT(target->abis); i-- > 0;)
        next = branch(BPF_JEQ, target->abis[i], judge_abi(target->abis[i], variant), next);
    load(offsetof(struct seccomp_data, arch));

    fprintf(out, "static const struct sock_filter %s_code[] = {\n", name);
    for (label at = size; at-- > 0;)
        fprintf(out, "    {%#x, %u, %u, %#x},\n", code[at].code, code[at].jt, code[at].jf,
                code[at].k);
    fprintf(out, "};\nconst struct sock_fprog %s = {%u, (struct sock_filter *)%s_code};\n", name,
            size, name);
}

static void write_reported_numbers(FILE *out, const struct target *target) {
    fprintf(out, "const struct reported_number reported_numbers[] = {\n");
    for (size_t i = 0; i < COUNT(target->abis); i++)
        for (unsigned kind = 1; kind < COUNT(reported_calls); kind++)
            for (int number = 0; number < (int)call_numbers[0].end; number++) {
                char *call = seccomp_syscall_resolve_num_arch(target->abis[i], number);
                if (call && strcmp(call, reported_calls[kind]) == 0)
                    fprintf(out, "    {%#x, %d, %u},\n", target->abis[i], number, kind);
                free(call);
            }
    fprintf(out, "    {0},\n};\n");
}

int main(int argc, char **argv) {
    const struct target *target = NULL;
    for (size_t i = 0; argc == 3 && i < COUNT(targets); i++)
        if (strcmp(targets[i].cpu_family, argv[1]) == 0)
            target = &targets[i];
    if (!target)
        die("berm builds for x86_64 and aarch64");
    FILE *out = fopen(argv[2], "w");
    if (!out)
        die("cannot open the output file");
    fprintf(out, "#include \"sandbox/seccomp/programs.h\"\n");
    for (size_t i = 0; i < COUNT(variants); i++)
        write_program(out, target, &variants[i]);
    write_reported_numbers(out, target);
    if (fclose(out) != 0)
        die("cannot write the output file");
    return 0;
}
