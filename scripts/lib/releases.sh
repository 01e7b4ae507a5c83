# shellcheck shell=bash disable=SC2154
# Builds the released versions of tarry from git's history, for tests/releases to compare with.

# The first release reads its configuration with inih.
fetch_release_sources() {
    fetch_sources
    [[ -f $sources/inih-complete ]] && return
    rm -rf "$sources/inih"
    quietly source_apt apt-get update --error-on=any
    unpack_source "inih libinih 59 59"
    touch "$sources/inih-complete"
}

# Compiling musl is most of a build. The tree $1 has the same musl as the host's build, so it can
# start from those objects.
borrow_musl() {
    local folder=build/host/libc-prefix/src/libc-build
    mkdir -p "$1/$folder"
    cp -a "$root/$folder/obj" "$1/$folder"
}

# Call fetch_release_sources and build the preset `host` first.
# Each leaves tarry, tarry-fake-clock, libtarry.a and tarry.h in build/release-COMMIT.
build_releases() {
    local commit tree
    while read -r commit; do
        [[ -f $root/build/release-$commit/tarry ]] && continue
        git -C "$root" cat-file -e "$commit" ||
            die "the tests need the commit $commit, and so a clone with the whole history"
        say "unpacking the release $commit"
        tree=$downloads/release-$commit
        rm -rf "$tree"
        mkdir -p "$tree"
        git -C "$root" archive "$commit" | tar -x -C "$tree"
        borrow_musl "$tree"
        build_preset_in "$tree" host -DTARRY_WERROR=OFF \
            -DFETCHCONTENT_SOURCE_DIR_INIH="$sources/inih"
        quietly cmake --build "$tree/build/host" --target tarry-fake-clock
        install -D -t "$root/build/release-$commit" "$tree/lib/tarry.h" \
            "$tree"/build/host/{libtarry.a,tarry-fake-clock,tarry}
    done <"$root/tests/releases/commits.txt"
}
