# shellcheck shell=bash disable=SC2034,SC2154
# Installs and builds what tests need. A test asks for more than the usual with the marker `needs`:
#   a board's name    its binary, its unit tests, its compiler and its emulator
#   BOARD-minimal     its minimal binary. It needs that board too
#   releases          the released versions
#   packaging         the tools that check a package, and a C library for ARM
#   virt              the emulated board's system
#   time-services     the time services for that system
#   debian            a Debian with systemd for that board, and the released versions' packages. It
#                     needs virt and beaglebone-black too
#   system            the preset that links Debian's own Mbed TLS and zlib
# scripts/test adds the presets `sanitize` and `coverage`.

# Sets `rabbitmq_sbin`.
install_the_usual() {
    install_packages php-cli php-amqplib strace ca-certificates tzdata mount curl openssl procps \
        binutils
    unpack_rabbitmq
    case ${TEST_RABBITMQ:-} in
    4.3) unpack_rabbitmq_4_3 ;;
    ?*) rabbitmq_sbin=$TEST_RABBITMQ ;;
    esac
    unpack_package tinyproxy-bin
    unpack_package influxdb
    unpack_mosquitto
    install_build_tools
    fetch_sources
}

install_for() {
    case $1 in
    sanitize) install_packages libcmocka-dev ;;
    coverage) install_packages libcmocka-dev gcovr ;;
    releases)
        install_packages git
        fetch_release_sources
        ;;
    packaging) install_packages git systemd man-db pkg-config libc6-dev-armhf-cross ;;
    virt) unpack_virt_system ;;
    time-services) unpack_time_services ;;
    debian)
        install_for packaging
        install_for releases
        install_debootstrap
        ;;
    system) unpack_system_libraries ;;
    *-minimal) ;;
    *)
        load_board "$1"
        install_packages "${packages[@]}"
        ((${#emulator[@]} == 0)) || install_packages qemu-user
        ;;
    esac
}

# Debian 12 has Mbed TLS 2.28, so this takes that of Debian 13.
unpack_system_libraries() {
    local package
    install_packages zlib1g-dev
    for package in libmbedtls-dev libmbedtls21 libmbedx509-7 libmbedcrypto16; do
        unpack_package "$package" trixie
        cp -a "$downloads/$package-trixie/usr/." "$downloads/system-libraries"
    done
}

# Usage: build_with_fake_clock PRESET [CMAKE OPTIONS]
build_with_fake_clock() {
    build_preset "$@"
    quietly cmake --build "$root/build/$1" --target tarry-fake-clock
}

# An RPATH, unlike a RUNPATH, also holds for the libraries that those libraries need.
build_system_preset() {
    build_with_fake_clock system -DCMAKE_PREFIX_PATH="$downloads/system-libraries" \
        -DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags
}

# Prints the needs that are boards, other than the host.
boards_among() {
    local need
    for need; do
        [[ $need == host || ! -d $root/boards/$need ]] || echo "$need"
    done
}

# Prints the CPU families of those boards.
families_among() {
    local board
    for board in $(boards_among "$@"); do
        load_board "$board"
        echo "$family"
    done
}

# Prints what has to be built for those needs, other than the host and the releases, each once.
builds_among() {
    local need
    {
        for need; do
            case $need in
            sanitize | coverage | system | debian) echo "$need" ;;
            *-minimal) load_board "${need%-minimal}" && echo "$family-minimal" ;;
            esac
        done
        families_among "$@"
    } | sort --unique
}

# Starts in the background what builds_among has printed.
start_builds() {
    local build
    for build; do
        case $build in
        sanitize | coverage | host-minimal) in_background build_with_fake_clock "$build" ;;
        system) in_background build_system_preset ;;
        debian) in_background make_debian_image ;;
        *-minimal) in_background build_preset "$build" ;;
        *) in_background build_preset "$build" -DTARRY_TESTS=ON ;;
        esac
    done
}

# Usage: provide NEED...
provide() {
    local need builds board host_options=()
    install_the_usual
    # Only one apt can run at a time, so all is installed before the builds start.
    for need; do
        install_for "$need"
    done
    mapfile -t builds < <(builds_among "$@")
    start_builds "${builds[@]}"
    [[ " $* " != *" host "* ]] || host_options=(-DTARRY_TESTS=ON)
    build_with_fake_clock host "${host_options[@]}"
    [[ " $* " != *" releases "* ]] || build_releases
    wait_for_background
    [[ " $* " != *" debian "* ]] || package_releases
    for board in $(boards_among "$@"); do
        "$root/scripts/build" "$board"
    done
    for need; do
        [[ $need != *-minimal ]] || "$root/scripts/build" "${need%-minimal}" --minimal
    done
}

# Usage: provide_ahead "NEEDS THAT ARE PROVIDED" NEED...
# Installs what a later run needs, and starts its builds in spare time. It leaves alone
# those that have been provided, since tests are about to use them.
provide_ahead() {
    local need provided builds
    read -ra provided <<<"$1"
    shift
    for need; do
        install_for "$need"
    done
    mapfile -t builds < <(comm -23 <(builds_among "$@") <(builds_among "${provided[@]}"))
    in_spare_time "$root/scripts/lib/build_ahead.sh" "${builds[@]}"
}
