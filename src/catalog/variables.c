#include "catalog/variables.h"

#include "base/str.h"
#include "catalog/toolchains.h"

/* A trailing "*" matches any rest. No row may match a name that commonly holds a secret. */
/* clang-format off */
static const char *const allowed[] = {
    /* the session */
    "PATH", "SHELL", "LANG", "LANGUAGE", "LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE",
    "LC_IDENTIFICATION", "LC_MEASUREMENT", "LC_MESSAGES", "LC_MONETARY", "LC_NAME", "LC_NUMERIC",
    "LC_PAPER", "LC_TELEPHONE", "LC_TIME", "LOCALE_ARCHIVE", "TZ", "EDITOR", "VISUAL", "PAGER",
    "LESS", "MANPATH", "CI", "SOURCE_DATE_EPOCH", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
    /* the terminal */
    "TERM", "TERMINFO_DIRS", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLORTERM",
    "COLORFGBG", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE",
    "LS_COLORS", "GCC_COLORS", "CARGO_TERM_COLOR", "PY_COLORS",
    /* git */
    "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE", "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_DATE", "GIT_EDITOR", "GIT_PAGER", "EMAIL",
    /* compilers */
    "CC", "CXX", "AR", "LD", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CPATH", "LIBRARY_PATH",
    "LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "CMAKE_GENERATOR",
    "CMAKE_BUILD_PARALLEL_LEVEL", "NIX_CFLAGS_*", "NIX_LDFLAGS*", "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH", "CMAKE_BUILD_TYPE", "CMAKE_EXPORT_COMPILE_COMMANDS",
    "CTEST_OUTPUT_ON_FAILURE", "CTEST_PARALLEL_LEVEL",
    /* sanitizers */
    "ASAN_OPTIONS", "LSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS",
    /* languages */
    "NODE_ENV", "NODE_OPTIONS", "NODE_PATH", "NVM_BIN", "NVM_INC", "PNPM_HOME",
    "PYTHONPATH", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONHASHSEED", "PYTHONUTF8",
    "PYENV_VERSION", "CONDA_DEFAULT_ENV", "RUSTUP_TOOLCHAIN", "RUSTFLAGS", "RUST_BACKTRACE",
    "GOFLAGS", "GOOS", "GOARCH", "GOTOOLCHAIN", "GOPRIVATE", "GONOSUMDB", "CGO_ENABLED",
    "PYTHONWARNINGS", "PYTHONIOENCODING", "RUSTDOCFLAGS", "RUST_LOG", "RUST_TEST_THREADS",
    "CARGO_BUILD_JOBS", "CARGO_BUILD_TARGET", "CARGO_INCREMENTAL", "GO111MODULE", "GODEBUG",
    "GOEXPERIMENT", "GOMAXPROCS", "CGO_CFLAGS", "CGO_LDFLAGS",
    "ASDF_DIR", "RBENV_VERSION", "NODENV_VERSION",
    /* mirrors; a URL with a login in it does not pass */
    "npm_config_registry", "NPM_CONFIG_REGISTRY", "npm_config_prefix", "NPM_CONFIG_PREFIX",
    "YARN_REGISTRY", "COREPACK_NPM_REGISTRY", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "GOPROXY", "GOSUMDB",
};
/* clang-format on */

const char *const public_file_variables[] = {
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "NIX_SSL_CERT_FILE",
    "TERMINFO",
    NULL,
};

bool variable_is_allowed(const char *name) {
    ARRAY_EACH (row, allowed) {
        size_t stem = strcspn(*row, "*");
        if ((*row)[stem] ? strncmp(*row, name, stem) == 0 : str_eq(*row, name))
            return true;
    }
    for (const struct toolchain *row = toolchains; row->name; row++)
        if (row->variable && str_eq(row->variable, name))
            return true;
    for (const char *const *row = public_file_variables; *row; row++)
        if (str_eq(*row, name))
            return true;
    return false;
}
