# shellcheck shell=bash
# The pinned Python tools that scripts/test and scripts/lint share. Source common.sh first.

venv=${build:?}/venv

# need_python_tools: creates the virtual environment, unless it already holds these versions.
need_python_tools() {
    local requirements=${root:?}/scripts/requirements.txt
    cmp -s "$requirements" "$venv/requirements.txt" && return
    need_packages python3 python3-venv ca-certificates
    say "installing the tools of scripts/requirements.txt in $venv"
    python3 -m venv "$venv" || die "could not create $venv"
    "$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check -r "$requirements" ||
        die "could not install the tools of $requirements"
    cp "$requirements" "$venv/requirements.txt"
}
