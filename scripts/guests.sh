# shellcheck shell=bash
# Debian roots, and virtual machines. Source common.sh first.

# bootstrap_root FOLDER [MMDEBSTRAP-OPTION...]: this machine's release, from this machine's mirrors.
bootstrap_root() (
    # shellcheck disable=SC1091 # the machine's own file
    suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
    shopt -s nullglob
    sources=(/etc/apt/sources.lis[t] /etc/apt/sources.list.d/{debian,ubuntu}*.{list,sources})
    settings=(/etc/apt/apt.conf.d/*proxy*)
    say "bootstrapping Debian"
    mmdebstrap --quiet "${@:2}" "${settings[@]/#/--aptopt=}" "$suite" "$1" "${sources[@]}"
)

# install_product ROOT BUILD: installs the .deb that the target "package" has made.
install_product() {
    cp "$2"/packages/minesweeper_*.deb "$1/minesweeper.deb"
    chroot "$1" dpkg --install /minesweeper.deb
}

# fetch_kernel FOLDER: unpacks Debian 12's Linux there; nothing is installed or booted on the host.
fetch_kernel() {
    [[ ! -d $1 ]] || return 0
    local package download=$1.download
    package=$(apt-cache depends linux-image-cloud-amd64 2>/dev/null |
        grep -o 'linux-image-6\.1\.[^ ]*') ||
        die "apt offers no Linux 6.1: this needs Debian 12 and a recent 'apt-get update'"
    say "downloading $package"
    rm -rf "$download"
    mkdir -p "$download"
    (cd "$download" && apt-get -qq download "$package") || die "could not download $package"
    dpkg-deb -x "$download/$package"_*.deb "$download/unpacked"
    mv "$download/unpacked" "$1"
    rm -r "$download"
}

# Software emulation needs no privileges and behaves alike everywhere. The guest has no network, and
# a panic ends it.
# shellcheck disable=SC2034 # for the scripts that source this
{
    emulator=(qemu-system-x86_64 -accel tcg -cpu max -m 2048 -nodefaults -display none -no-reboot)
    kernel_arguments='console=ttyS0 panic=-1 mitigations=off'
}
