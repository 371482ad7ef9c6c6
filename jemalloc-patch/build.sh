#!/usr/bin/env bash
# Usage: build.sh patched|stock TARBALL FOLDER OUTPUT [CONFIGURE-OPTION...]
# Unpacks jemalloc into FOLDER/src, builds its shared library in FOLDER/obj and copies it to OUTPUT.
# Both kinds get the same compiler and flags, so that benchmarks compare like with like.
set -euo pipefail

kind=$1 tarball=$2 folder=$3 output=$4
shift 4
patches=$(cd "$(dirname "$0")" && pwd)

build() {
    tar -xjf "$tarball" -C "$folder/src" --strip-components=1 --no-same-owner
    local patch options=() soname=libjemalloc.so.2
    if [[ $kind == patched ]]; then
        for patch in "$patches"/*.patch; do
            patch -d "$folder/src" -p1 --fuzz=0 <"$patch"
        done
        options=(--with-jemalloc-prefix=ms_je_ --disable-cxx CPPFLAGS=-DJEMALLOC_AWAIT_LAYER)
        soname=jemalloc.so
    else
        # An internal function of libstdc++, which <new> no longer declares in gcc 16.
        sed -i 's/std::__throw_bad_alloc()/throw std::bad_alloc()/' "$folder/src/src/jemalloc_cpp.cpp"
    fi
    cd "$folder/obj"
    ../src/configure --disable-static --disable-doc "${options[@]}" "$@" \
        EXTRA_CFLAGS="-g0 -fstack-protector-strong" EXTRA_CXXFLAGS="-g0 -fstack-protector-strong"
    # Renaming private symbols takes a second compilation of every file, and only matters to the
    # static library: in the shared one they are hidden.
    local namespace=include/jemalloc/internal/private_namespace.h
    : >"$namespace"
    MAKEFLAGS='' make -j "$(nproc)" -o "$namespace" lib/libjemalloc.so.2 \
        DSO_LDFLAGS="-shared -Wl,-soname,$soname,-z,relro,-z,now,--as-needed"
    install -D lib/libjemalloc.so.2 "$output"
}

rm -rf "${folder:?}"/{src,obj}
mkdir -p "$folder"/{src,obj}
exec 3>&2
trap 'tail -n 40 "$folder/log" >&3' EXIT
build "$@" >"$folder/log" 2>&1
trap - EXIT
