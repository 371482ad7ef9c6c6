# shellcheck shell=bash
# Shared by the scripts in this folder: where things are, installing packages, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${MINESWEEPER_BUILD:-$root/build}

say() {
    echo "minesweeper: $*" >&2
}

die() {
    say "$@"
    exit 1
}

# need_packages NAME...: installs the Debian or Ubuntu packages that are missing, and says so.
need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "not a Debian or Ubuntu system; assuming the equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q ' installed$' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "installing ${missing[*]}"
    # One unreachable third-party source must not stop the installation.
    "${as_root[@]}" apt-get -qq update </dev/null >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 \
        install -y --no-install-recommends "${missing[@]}" </dev/null >&2 ||
        die "could not install ${missing[*]}"
}

# build_targets TARGET...: configures and builds, printing the log only if that fails.
build_targets() {
    need_packages gcc g++ libc6-dev make cmake patch bzip2 ca-certificates libdw-dev libjson-c-dev
    mkdir -p "$build"
    [[ -e $build/lib/minesweeper.so ]] || say "building in $build; the first time takes a few minutes"
    local log=$build/build.log
    if ! { cmake -S "$root" -B "$build" &&
        cmake --build "$build" --parallel "$(nproc)" --target "$@"; } </dev/null >"$log" 2>&1; then
        cat "$log" >&2
        die "the build failed"
    fi
}
