# shellcheck shell=bash disable=SC2154
# Gets the emulated board's system: Debian's ARM kernel and BusyBox, and tools for UBI.

armhf_apt() {
    private_apt "$downloads/virt/apt" "$1" -o APT::Architecture=armhf -o APT::Architectures=armhf \
        -o Dir::State::status=/dev/null "${@:2}"
}

unpack_virt_system() {
    install_packages qemu-system-arm cpio e2fsprogs fdisk binutils
    local folder=$downloads/virt kernel package
    [[ -f $folder/complete ]] && return
    say "unpacking Debian's ARM kernel and BusyBox"
    rm -rf "$folder"
    mkdir -p "$folder"
    quietly armhf_apt apt-get update
    kernel=$(armhf_apt apt-cache depends linux-image-armmp | awk '/Depends/ { print $2 }')
    (cd "$folder" && quietly armhf_apt apt-get download "$kernel" busybox-static mtd-utils libc6)
    for package in "$folder"/*.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
    rm -rf "$folder/apt" "$folder"/*.deb
    touch "$folder/complete"
}
