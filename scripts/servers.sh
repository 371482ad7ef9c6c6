# shellcheck shell=bash
# Installs packages that come with a service. Source common.sh first.

# need_servers PACKAGE...: installs them without starting their services, now or at the next boot.
need_servers() (
    policy=/usr/sbin/policy-rc.d
    if [[ -e $policy ]] || ! command -v dpkg-query >/dev/null; then
        need_packages "$@" # the machine has its own policy
        return
    fi
    missing=() as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q ' installed$' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    say "holding back the services of ${missing[*]} with a temporary $policy"
    trap '"${as_root[@]}" rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin "$policy"
    need_packages "${missing[@]}"
    command -v systemctl >/dev/null || return 0
    for package in "${missing[@]}"; do
        case $package in
        openssh-server) units=(ssh.service ssh.socket) ;;
        *) units=("$package.service") ;;
        esac
        "${as_root[@]}" systemctl --quiet disable "${units[@]}" || say "could not disable ${units[*]}"
    done
)

download_promtool() {
    apt-get -qq download promtool 2>/dev/null || apt-get -qq download prometheus
}

# Puts promtool on the PATH. Debian 12 has it only in the server's package, which is quicker to
# unpack than to install, and then leaves no service, user or dependency behind.
need_promtool() {
    local folder=${build:?}/promtool
    PATH=$PATH:$folder
    ! command -v promtool >/dev/null || return 0
    say "unpacking promtool in $folder"
    mkdir -p "$folder"
    (
        cd "$folder" && rm -f ./*.deb &&
            { download_promtool 2>/dev/null || { update_package_lists && download_promtool; }; } &&
            dpkg-deb --fsys-tarfile ./*.deb | tar -x --strip-components=3 ./usr/bin/promtool &&
            rm ./*.deb
    ) || die "could not get promtool: run 'apt-get update', or put it on the PATH"
}
