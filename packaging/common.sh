# What the scripts in this folder share. They start in the checkout, and take from the environment:
#   CROSS              arm64 ships the program that scripts/cross-arm64 built
#   OUT                where packages go (default: build/dist)
#   SOURCE_DATE_EPOCH  every date in them (default: the last commit's)
# shellcheck shell=sh
umask 022
export LC_ALL=C
: "${OUT:=build/dist}" "${CROSS:=}"

die() {
    printf '%s\n' "$@" >&2
    exit 1
}

# The tables always come from build/berm, since a cross build cannot be run.
# shellcheck disable=SC2034 # for the scripts that read this file
case $CROSS in
'') program=build/berm machine=$(uname -m) ;;
arm64) program=build/arm64/berm machine=aarch64 ;;
*) die "CROSS can only be arm64, not $CROSS" ;;
esac

settle_date() {
    if [ -z "${SOURCE_DATE_EPOCH:-}" ]; then
        # Under sudo, git refuses a checkout that is not root's or the caller's.
        SOURCE_DATE_EPOCH=$({ [ -e .git ] && git log -1 --no-show-signature --format=%ct 2>/dev/null; } || stat -c %Y meson.build)
    fi
    export SOURCE_DATE_EPOCH
}

# Sets $scratch, which is removed on exit.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
}

version() {
    build/berm --version | cut -d ' ' -f 2
}

strip_program() {
    if [ -n "$CROSS" ]; then
        LD_LIBRARY_PATH=$PWD/build/cross/tools/usr/lib/$(cc -print-multiarch) \
            PATH=$PWD/build/cross/tools/usr/bin:$PATH "$machine-linux-gnu-strip" "$@"
    else
        strip "$@"
    fi
}

# usage: stage_release FOLDER PREFIX
# Installs there, with the program stripped. Its build ID goes too: it depends on the checkout's path.
stage_release() {
    DESTDIR=$1 PREFIX=$2 packaging/install >/dev/null
    strip_program --remove-section=.comment --remove-section=.note.gnu.build-id "$1$2/bin/berm"
}

# usage: publish FILE
# Moves it to $OUT, and lists all packages there in SHA256SUMS.
publish() {
    mkdir -p "$OUT"
    mv "$1" "$OUT/"
    (cd "$OUT" && sha256sum berm[-_]* >SHA256SUMS)
    echo "$OUT/${1##*/}"
}
