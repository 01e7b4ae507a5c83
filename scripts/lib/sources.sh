# shellcheck shell=bash disable=SC2154
# Gets the dependencies' sources from Debian's archive, which is signed and carries security fixes.

sources=$downloads/sources
source_suites=(trixie trixie-security forky)

# CMake's name for it, Debian's source package, how its version starts, and the oldest that will do.
# Of the versions that the suites have, the newest with that start is taken.
dependencies=(
    "mbedtls mbedtls 3.6. 3.6.6"
    "rabbitmq librabbitmq 0.15. 0.15.0-1+deb13u2"
    "zlib zlib 1:1.3. 1:1.3.dfsg+really1.3.1"
    "musl musl 1.2.5 1.2.5"
    "cmocka cmocka 1.1.7 1.1.7"
)

source_apt() {
    private_apt "$sources/apt" "$1" -o Dir::Etc::SourceList="$sources/apt/sources.list" \
        -o Dir::Etc::SourceParts=/dev/null "${@:2}"
}

# Usage: newest_version PACKAGE START
newest_version() {
    local version newest=0
    for version in $(source_apt apt-cache showsrc --only-source "$1" | sed -n 's/^Version: //p'); do
        [[ $version == "$2"* ]] && dpkg --compare-versions "$version" gt "$newest" && newest=$version
    done
    echo "$newest"
}

# Usage: unpack_source DEPENDENCY, which is a line like those of `dependencies`.
unpack_source() {
    local name package start oldest version
    read -r name package start oldest <<<"$1"
    version=$(newest_version "$package" "$start")
    dpkg --compare-versions "$version" ge "$oldest" ||
        die "the mirror has no $package $start* from $oldest on; see docs/building.md"
    (cd "$sources/archives" &&
        quietly source_apt apt-get source --download-only --only-source "$package=$version")
    quietly dpkg-source --extract --no-copy "$sources/archives/${package}_"*.dsc "$sources/$name"
}

fetch_sources() {
    [[ $(cat "$sources/complete" 2>/dev/null) == "${dependencies[*]}" ]] && return
    say "fetching the dependencies' sources from Debian"
    rm -rf "$sources"
    mkdir -p "$sources/apt" "$sources/archives"
    write_debian_sources "$sources/apt/sources.list" deb-src "${source_suites[@]}"
    quietly source_apt apt-get update --error-on=any

    local dependency
    for dependency in "${dependencies[@]}"; do
        unpack_source "$dependency"
    done
    echo "${dependencies[*]}" >"$sources/complete"
}

install_build_tools() {
    install_packages gcc libc6-dev make cmake ninja-build dpkg-dev debian-archive-keyring lowdown
}

# Configures and builds one CMake preset on those sources. Further arguments go to CMake.
build_preset() {
    build_preset_in "$root" "$@"
}

# The same for the source tree $1.
build_preset_in() {
    local tree=$1
    shift
    say "building $1"
    configure_preset_in "$tree" "$@"
    (cd "$tree" && quietly cmake --build --preset "$1")
}

# Usage: configure_preset_in TREE PRESET [CMAKE OPTIONS]
configure_preset_in() {
    local tree=$1
    shift
    install_build_tools
    fetch_sources
    local dependency name options=(-DTARRY_MANUAL=ON -DCMAKE_INSTALL_PREFIX=/usr "${@:2}")
    for dependency in "${dependencies[@]}"; do
        name=${dependency%% *}
        options+=("-DFETCHCONTENT_SOURCE_DIR_${name^^}=$sources/$name")
    done
    (cd "$tree" && quietly cmake --preset "$1" "${options[@]}")
}
