# shellcheck shell=bash disable=SC2034,SC2154
# Installs and builds what tests need. A test asks for more than the usual with the marker `needs`:
#   a board's name    its binary, its unit tests, its compiler and its emulator
#   releases          the released versions
#   packaging         the tools that check a package, and a C library for ARM
#   virt              the emulated board's system
#   time-services     the time services for that system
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
    *)
        load_board "$1"
        install_packages "${packages[@]}"
        ((${#emulator[@]} == 0)) || install_packages qemu-user
        ;;
    esac
}

# Usage: build_with_fake_clock PRESET [CMAKE OPTIONS]
build_with_fake_clock() {
    build_preset "$@"
    quietly cmake --build "$root/build/$1" --target tarry-fake-clock
}

# Usage: provide NEED...
provide() {
    local need boards=() host_options=()
    local -A families=()
    install_the_usual
    # Only one apt can run at a time, so all is installed before the builds start.
    for need; do
        install_for "$need"
    done
    for need; do
        case $need in
        sanitize | coverage) in_background build_with_fake_clock "$need" ;;
        host) host_options=(-DTARRY_TESTS=ON) ;;
        releases | packaging | virt | time-services) ;;
        *)
            load_board "$need"
            boards+=("$need")
            families[$family]=1
            ;;
        esac
    done
    for family in "${!families[@]}"; do
        in_background build_preset "$family" -DTARRY_TESTS=ON
    done
    build_with_fake_clock host "${host_options[@]}"
    [[ " $* " != *" releases "* ]] || build_releases
    wait_for_background
    for need in "${boards[@]}"; do
        "$root/scripts/build" "$need"
    done
}
