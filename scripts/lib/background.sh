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

stop_background() {
    ((${#background_jobs[@]} == 0)) || kill "${background_jobs[@]}" 2>/dev/null || true
}

# Starts a program in the background, with only the CPU time that everything else leaves.
in_spare_time() {
    in_background run_at_lowest_priority "$@"
}

# Linux may share the CPU between sessions before it looks at a process's niceness, and each broker
# has a session. So the program gets one too, and that whole session is made nice.
run_at_lowest_priority() {
    # shellcheck disable=SC2016
    setsid sh -c '{ echo 19 >/proc/self/autogroup; } 2>/dev/null; exec nice -n 19 "$@"' sh "$@" &
    local session=$!
    # Ctrl-C does not reach another session.
    trap 'kill -- "-$session" 2>/dev/null; exit 130' HUP INT TERM
    wait "$session"
}
