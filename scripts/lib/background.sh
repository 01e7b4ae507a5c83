# shellcheck shell=bash
# Runs commands side by side, since one alone often leaves a core idle.

background_jobs=()

in_background() {
    (
        # Bash would have the job ignore Ctrl-C.
        trap - INT
        "$@"
    ) &
    background_jobs+=("$!")
}

# Waits for them all, and fails if any has failed.
wait_for_background() {
    local job status=0
    for job in "${background_jobs[@]}"; do
        wait "$job" || status=$?
    done
    background_jobs=()
    return "$status"
}
