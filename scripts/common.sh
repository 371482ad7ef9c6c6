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

# run_apt ARGUMENT...: runs apt-get as root. Scripts that run side by side take turns.
run_apt() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" flock --close /var/lib/dpkg env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=600 "$@" </dev/null >&2
}

# One unreachable third-party source must not stop an installation.
update_package_lists() {
    run_apt update || true
}

# need_packages NAME...: installs the Debian or Ubuntu packages that are missing, and says so.
need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "not a Debian or Ubuntu system; assuming the equivalents of: $*"
        return
    fi
    local package missing=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q ' installed$' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    say "installing ${missing[*]}"
    local install=(install -y --no-install-recommends "${missing[@]}")
    run_apt "${install[@]}" --download-only 2>/dev/null || update_package_lists
    run_apt "${install[@]}" || die "could not install ${missing[*]}"
}

need_build_packages() {
    need_packages gcc g++ libc6-dev make cmake patch bzip2 ca-certificates libdw-dev libjson-c-dev
}

# build_targets TARGET...: configures and builds, printing the log only if that fails. Scripts
# that run side by side take turns.
build_targets() {
    need_build_packages
    mkdir -p "$build"
    [[ -e $build/lib/minesweeper.so ]] || say "building in $build; the first time takes a few minutes"
    # shellcheck disable=SC2016 # for the inner shell
    flock --close "$build/build.lock" bash -c '{ cmake -S "$0" -B "$1" &&
        cmake --build "$1" --parallel "$(nproc)" --target "${@:2}"; } >"$1/build.log" 2>&1 ||
        ! cat "$1/build.log" >&2' "$root" "$build" "$@" </dev/null || die "the build failed"
}
