# shellcheck shell=bash
# Sourced by the other scripts: installs what this machine lacks, and says what it does.

build="${CARGO_TARGET_DIR:-$PWD/target}"
# The members that build for this machine with the features of `resident`, and without Bevy.
# shellcheck disable=SC2034
members=(--workspace --exclude resident-web --exclude bevy_resident)

say() {
    echo "==> $*" >&2
}

# Installs those of the Debian packages named that are missing.
need_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian or Ubuntu. If a step fails, install your system's equivalent of: $*"
        return
    fi
    local missing=() package
    for package in "$@"; do
        dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -eq 0 ] && return
    local root=()
    [ "$(id -u)" -eq 0 ] || root=(sudo)
    say "Installing ${missing[*]} with apt-get"
    "${root[@]}" apt-get update -qq
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# shellcheck disable=SC2034
peers="$build/peers/release"

# Bevy declares a newer Rust than it needs.
build_peers() {
    cargo build --locked --release --ignore-rust-version --manifest-path benches/peers/Cargo.toml --target-dir "$build/peers" "$@"
}

need_rust() {
    [ -x "$HOME/.cargo/bin/cargo" ] && PATH="$PATH:$HOME/.cargo/bin"
    if ! command -v cargo >/dev/null; then
        echo "Rust is not installed. Get it from https://rustup.rs and run this again." >&2
        exit 1
    fi
    command -v c++ >/dev/null || need_packages g++
}

# Mesa's package has drivers for AMD and Intel cards, and lavapipe for machines without a GPU.
need_vulkan() {
    [ "$(uname)" = Linux ] || return 0
    compgen -G '/usr/share/vulkan/icd.d/*.json' >/dev/null || compgen -G '/etc/vulkan/icd.d/*.json' >/dev/null ||
        need_packages mesa-vulkan-drivers
    need_packages libvulkan1
    # Mesa prints a complaint for each device that it opens without this.
    export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-${TMPDIR:-/tmp}}"
}

# What winit loads at run time to open a window on X11.
need_window_libraries() {
    [ "$(uname)" = Linux ] || return 0
    need_packages libx11-xcb1 libxcursor1 libxi6 libxkbcommon-x11-0
}

# Debian 12's lavapipe has no texture arrays, ETC2 or ASTC. Chromium's software adapter has.
need_swiftshader() {
    [ "$(uname)" = Linux ] || return 0
    local driver=/usr/lib/chromium/vk_swiftshader_icd.json
    if [ ! -f "$driver" ] && grep -qx ID=debian /etc/os-release; then
        need_packages chromium-common
    fi
    if [ -f "$driver" ]; then
        export VK_ADD_DRIVER_FILES="$driver"
    else
        say "SwiftShader is not installed. The tests of tables need an adapter with texture arrays"
    fi
}

# The tests compare pixels with what this decodes. The second package, whose name has a version, reads EXR.
need_imagemagick() {
    need_packages imagemagick
    command -v apt-cache >/dev/null || return 0
    need_packages "$(apt-cache pkgnames libmagickcore | grep -E 'q16-[0-9]+-extra$' | sort | tail -n 1)"
}

# From conda-forge where there is micromamba, since building it takes minutes.
need_cargo_deny() {
    local tools="$build/tools"
    PATH="$PATH:$tools/bin"
    command -v cargo-deny >/dev/null && return
    say "Installing cargo-deny"
    if command -v micromamba >/dev/null; then
        micromamba create -q -y -p "$tools" -c conda-forge cargo-deny >&2
    else
        cargo install --locked --root "$tools" cargo-deny
    fi
}

# Runs cargo with a toolchain that has the standard library of the target $1: rustup's, or else conda-forge's.
cargo_for() {
    local target="$1" toolchain="$build/toolchain"
    shift
    if [ -d "$(rustc --print target-libdir --target "$target")" ] ||
        { [ ! -d "$toolchain" ] && timeout 60 rustup target add "$target" 2>/dev/null; }; then
        cargo "$1" --target "$target" --target-dir "$build/cross" "${@:2}"
        return
    fi
    if [ ! -d "$toolchain" ]; then
        command -v micromamba >/dev/null || {
            echo "Rust's standard library for $target is missing, and neither rustup nor micromamba can install it." >&2
            exit 1
        }
        say "Installing Rust's standard libraries for other targets from conda-forge"
        micromamba create -q -y -p "$toolchain" -c conda-forge rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0 \
            rust-std-x86_64-pc-windows-msvc=1.96.0 rust-std-aarch64-apple-darwin=1.96.0 >&2
    fi
    PATH="$toolchain/bin:$PATH" CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc \
        cargo "$1" --target "$target" --target-dir "$build/cross" "${@:2}"
}
