# shellcheck shell=bash disable=SC2154
# Builds the released versions of tarry from git's history, for tests/releases to compare with.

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
        build_preset_in "$tree" host -DTARRY_WERROR=OFF
        quietly cmake --build "$tree/build/host" --target tarry-fake-clock
        install -D -t "$root/build/release-$commit" "$tree/lib/tarry.h" \
            "$tree"/build/host/{libtarry.a,tarry-fake-clock,tarry}
    done <"$root/tests/releases/commits.txt"
}
