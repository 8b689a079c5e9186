"""C's build tools, debuggers and sanitizers give the same results under berm as without."""
import shutil

import pytest

from harness.checks import output
from harness.twins import Step, compare
from workstation import layout

FAULTS = {"faults.c": """\
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int total;
void *add(void *unused) { total++; return unused; }
int price(int cents) { total = cents / 100; return total; }
int main(int argc, char **argv) {
    const char *fault = argc > 1 ? argv[1] : "";
    char *volatile block = malloc(8);
    pthread_t thread;
    if (!strcmp(fault, "overflow")) block[8] = 1;
    if (!strcmp(fault, "leak")) for (int i = 0; i < 9; i++) block = malloc(8);
    if (!strcmp(fault, "wrap")) total = INT_MAX - 1 + argc;
    if (!strcmp(fault, "crash")) *(volatile int *)0 = 1;
    if (!strcmp(fault, "race")) {
        pthread_create(&thread, NULL, add, NULL);
        while (!*(volatile int *)&total) {}
        pthread_join(thread, NULL);
    }
    free(block);
    printf("price %d\\n", price(250));
}
"""}
NUMBERS = [r"==\d+==", r"0x[0-9a-f]+", r"\b(process|pid=|tid=) ?\d+"]


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_cmake(generator):
    compare({
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(shop C)\nenable_testing()\n"
                          "add_library(price SHARED price.c)\nadd_executable(shop main.c)\n"
                          "target_link_libraries(shop price)\nadd_test(NAME price COMMAND shop)\n"
                          "install(TARGETS shop price)\n",
        "price.h": "#define CENTS 250\nint price(void);\n",
        "price.c": '#include "price.h"\nint price(void) { return CENTS; }\n',
        "main.c": '#include "price.h"\nint main(void) { return price() != 250; }\n',
    }, [
        Step(f"cmake -B build -G '{generator}'; cmake --build build -j1; ctest --test-dir build", "100% tests passed"),
        Step("cmake --build build -j1"),
        Step("sed -i s/250/25/ price.h", native=True),
        Step("cmake --build build -j1; ctest --test-dir build", "1 tests failed", code=8),
        Step("sed -i s/25/250/ price.h; cmake --build build -j1; cmake --install build --prefix out", "libprice.so"),
        Step("cmake --build build -j1 | grep -c Building || build/shop", "0", native=True),
    ], varies=["build/Testing/*", "*/CMake*.log", "*.yaml", "build/.ninja_*"])


@pytest.mark.parametrize("sanitizer, fault, report, code", [
    ("address", "overflow", "AddressSanitizer: heap-buffer-overflow", 1),
    ("address", "leak", "LeakSanitizer: detected memory leaks", 1),
    ("undefined", "wrap", "signed integer overflow", 7),
    ("thread", "race", "ThreadSanitizer: data race", 66),
])
def test_a_sanitizer(sanitizer, fault, report, code):
    # Older runtimes cannot cope with the wide address randomisation of newer kernels.
    compare(FAULTS, [
        Step(f"gcc -g -fsanitize={sanitizer} -fno-sanitize-recover=all faults.c; setarch -R ./a.out", "price 2"),
        Step(f"setarch -R ./a.out {fault} 2>/tmp/report || code=$?; grep -E 'Sanitizer|error' /tmp/report |"
             " sed 's/ faults.c.*\\| \\/.*//'; exit $code", report, code),
    ], lambda box: box.env.update(UBSAN_OPTIONS="exitcode=7" if sanitizer == "undefined" else None), noise=NUMBERS)


def test_gdb():
    def gdb(*commands):
        return "gdb -q -batch ./a.out " + " ".join(f"-ex '{command}'" for command in commands)

    compare(FAULTS, [
        Step("gcc -g faults.c"),
        Step(gdb("break price", "run", "backtrace", "set var cents = 700", "watch total", "continue", "continue"),
             "New value = 7"),
        # With address randomisation off, this is the same in every run.
        Step(gdb("break main", "run", "print/d &total", "print price(900)"), "$2 = 9"),
        Step(gdb("run crash", "generate-core-file core"), "SIGSEGV"),
        Step(gdb("core core", "backtrace"), "faults.c:16", native=True),
    ], noise=[*NUMBERS, r"LWP \d+", r"/proc/\d+"], varies=["core"])


def test_strace_and_valgrind():
    compare(FAULTS, [
        Step("gcc -g faults.c"),
        Step("strace -f -qq -o /tmp/calls -e signal=none -e trace=execve,renameat2,exit_group "
             "sh -c 'mv a.out shop; ./shop'; sed 's/^[0-9]* *//; s,/\\*.*\\*/,,' /tmp/calls",
             '"shop", RENAME_NOREPLACE) = 0'),
        Step("valgrind -q --error-exitcode=9 ./shop overflow", "Invalid write of size 1", code=9),
    ], noise=NUMBERS)


def test_berm_builds_itself(user_box):
    """Built once, since that takes a while: natively, the build must then have nothing left to do."""
    box = user_box
    shutil.copytree(layout.CHECKOUT, box.ws, symlinks=True, dirs_exist_ok=True,
                    ignore=lambda folder, _: [".git", "build", "tests"] if folder == str(layout.CHECKOUT) else [])
    box.account.own_tree(box.ws)
    box.git_init()
    result = box.run("make", timeout=1200)
    assert result.returncode == 0 and "berm: " not in result.stderr, result.stderr
    assert "no work to do" in output(box.host("ninja -C build"))
    assert output(box.host("build/berm run -- echo built inside")) == "built inside\n"
