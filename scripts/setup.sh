# shellcheck shell=bash
# Sourced by the other scripts: installs what this machine lacks, and says what it does.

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
