# shellcheck shell=bash disable=SC2154
# Gets the emulated board's system: Debian's ARM kernel and BusyBox, and tools for UBI.

# Usage: armhf_apt FOLDER PROGRAM ARGUMENTS
armhf_apt() {
    mkdir -p "$1/apt/cache/archives/partial"
    private_apt "$1/apt" "$2" -o APT::Architecture=armhf -o APT::Architectures=armhf \
        -o Dir::State::status=/dev/null "${@:3}"
}

unpack_virt_system() {
    install_packages qemu-system-arm cpio e2fsprogs fdisk binutils
    local folder=$downloads/virt kernel package
    [[ -f $folder/complete ]] && return
    say "unpacking Debian's ARM kernel and BusyBox"
    rm -rf "$folder"
    mkdir -p "$folder"
    quietly armhf_apt "$folder" apt-get update
    kernel=$(armhf_apt "$folder" apt-cache depends linux-image-armmp | awk '/Depends/ { print $2 }')
    (cd "$folder" && quietly armhf_apt "$folder" apt-get download "$kernel" busybox-static mtd-utils libc6)
    for package in "$folder"/*.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
    rm -rf "$folder/apt" "$folder"/*.deb
    touch "$folder/complete"
}

# Leaves the ARM builds of chrony and systemd-timesyncd, with their libraries, and a BusyBox ntpd,
# in downloads/time-services. Debian's own BusyBox has no ntpd, so that is built from its source.
unpack_time_services() {
    install_packages gcc-arm-linux-gnueabihf libc6-dev-armhf-cross bzip2
    local folder=$downloads/time-services package
    [[ -f $folder/complete ]] && return
    say "unpacking Debian's time services for ARM, and building BusyBox's"
    rm -rf "$folder"
    mkdir -p "$folder"
    quietly armhf_apt "$folder" apt-get update
    # One at a time, since they conflict.
    for package in chrony systemd-timesyncd; do
        quietly armhf_apt "$folder" apt-get install --download-only --yes --no-install-recommends \
            -o Debug::NoLocking=true "$package"
    done
    for package in "$folder"/apt/cache/archives/*.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
    rm -rf "$folder/apt"
    build_busybox_ntpd "$folder"
    touch "$folder/complete"
}

build_busybox_ntpd() {
    fetch_sources
    (cd "$1" && quietly source_apt apt-get source busybox/trixie)
    local tree
    tree=$(echo "$1"/busybox-*/)
    quietly make -C "$tree" allnoconfig
    sed -i -E 's/^# (CONFIG_(STATIC|LFS|TIME64|NTPD)) is not set/\1=y/' "$tree/.config"
    quietly make -C "$tree" -j"$(nproc)" CROSS_COMPILE=arm-linux-gnueabihf-
    install "$tree/busybox" "$1/ntpd"
    rm -rf "$tree" "$1"/busybox_*
}
