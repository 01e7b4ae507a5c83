# shellcheck shell=bash disable=SC2154
# Gets the dependencies' sources from Debian's archive, which is signed and carries security fixes.

sources=$downloads/sources
source_suite=trixie

# CMake's name for it, Debian's source package, and the oldest version that will do.
dependencies=(
    "mbedtls mbedtls 3.6.6"
    "rabbitmq librabbitmq 0.15.0-1+deb13u2"
    "musl musl 1.2.5"
    "inih libinih 59"
    "cmocka cmocka 1.1.7"
)

# Prints deb-src lines for the Debian mirrors that this machine's apt already uses.
debian_source_lines() {
    local keyring=/usr/share/keyrings/debian-archive-keyring.gpg label suite uri
    for label in Debian Debian-Security; do
        suite=$source_suite
        [[ $label == Debian ]] || suite+=-security
        # shellcheck disable=SC2016
        uri=$(apt-get indextargets --format '$(REPO_URI)' "Label: $label" | sed -n 1p)
        [[ -z $uri ]] || echo "deb-src [signed-by=$keyring] $uri $suite main"
    done
}

source_apt() {
    private_apt "$sources/apt" apt-get -o Dir::Etc::SourceList="$sources/apt/sources.list" \
        -o Dir::Etc::SourceParts=/dev/null "$@"
}

fetch_sources() {
    [[ $(cat "$sources/complete" 2>/dev/null) == "${dependencies[*]}" ]] && return
    say "fetching the dependencies' sources from Debian $source_suite"
    rm -rf "$sources"
    mkdir -p "$sources/apt" "$sources/archives"
    # Container images ship without package lists, and so without a known mirror.
    [[ -n $(debian_source_lines) ]] || quietly as_root apt-get update
    debian_source_lines >"$sources/apt/sources.list"
    [[ -s $sources/apt/sources.list ]] ||
        die "apt uses no Debian mirror; docs/building.md shows how to build without one"
    quietly source_apt update --error-on=any

    local dependency name package oldest version
    for dependency in "${dependencies[@]}"; do
        read -r name package oldest <<<"$dependency"
        (cd "$sources/archives" && quietly source_apt source --download-only "$package")
        quietly dpkg-source --extract --no-copy "$sources/archives/${package}_"*.dsc "$sources/$name"
        version=$(dpkg-parsechangelog -l "$sources/$name/debian/changelog" -S Version)
        dpkg --compare-versions "$version" ge "$oldest" ||
            die "the mirror has $package $version, and tarry needs $oldest or later"
    done
    echo "${dependencies[*]}" >"$sources/complete"
}

# Configures and builds one CMake preset on those sources. Further arguments go to CMake.
build_preset() {
    install_packages gcc libc6-dev make cmake ninja-build dpkg-dev debian-archive-keyring lowdown
    fetch_sources
    local dependency name options=(-DTARRY_MANUAL=ON -DCMAKE_INSTALL_PREFIX=/usr "${@:2}")
    for dependency in "${dependencies[@]}"; do
        name=${dependency%% *}
        options+=("-DFETCHCONTENT_SOURCE_DIR_${name^^}=$sources/$name")
    done
    say "building $1"
    (cd "$root" && quietly cmake --preset "$1" "${options[@]}" && quietly cmake --build --preset "$1")
}
