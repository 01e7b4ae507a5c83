#include "platform/wildcard.h"

#include "platform/disk.h"
#include "platform/file.h"
#include "platform/folder.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

struct search {
    char path[PATH_MAX];
    struct buffer *first_match;
    unsigned match_count; /* the search ends at the second, which is then in `path` */
};

static bool has_wildcard(struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (strchr("*?[", text.data[i]))
            return true;
    return false;
}

static bool is_in_set(struct span set, char letter)
{
    bool is_inverted = span_starts_with(set, "!") || span_starts_with(set, "^");
    for (size_t i = is_inverted ? 1 : 0; i < set.size; i++) {
        char lowest = set.data[i];
        if (i + 2 < set.size && set.data[i + 1] == '-')
            i += 2;
        if (letter >= lowest && letter <= set.data[i])
            return !is_inverted;
    }
    return is_inverted;
}

/* Takes what stands for one byte off the pattern, and returns whether the letter is such a byte. */
static bool take_match(struct span *pattern, char letter)
{
    if (!pattern->size)
        return false;
    char first = pattern->data[0];
    *pattern = span_after(*pattern, 1);
    if (first == '[' && memchr(pattern->data, ']', pattern->size))
        return is_in_set(span_cut(pattern, ']'), letter);
    return first == '?' || first == letter;
}

bool wildcard_matches(struct span pattern, const char *name)
{
    /* After a mismatch, the latest star takes one more byte. Earlier stars need not try again. */
    struct span after_star = {0};
    const char *star_end = NULL;
    while (*name || pattern.size) {
        if (span_starts_with(pattern, "*")) {
            pattern = after_star = span_after(pattern, 1);
            star_end = name;
        } else if (*name && take_match(&pattern, *name)) {
            name++;
        } else if (star_end && *star_end) {
            pattern = after_star;
            name = ++star_end;
        } else {
            return false;
        }
    }
    return true;
}

/* Puts a name after the first `size` bytes of the path, and returns whether that exists. */
static bool enter(struct search *search, size_t size, struct span name)
{
    size_t room = sizeof search->path - size;
    if ((size_t)snprintf(search->path + size, room, "/%.*s", SPAN_ARGS(name)) >= room)
        return false;
    return file_exists(search->path);
}

/* Looks for `rest` below the path so far. It goes one call deeper for each name in `rest`. */
static void search_below(struct search *search, struct span rest) /* NOLINT(misc-no-recursion) */
{
    if (!rest.size) {
        if (++search->match_count == 1)
            buffer_printf(search->first_match, "%s", search->path);
        return;
    }
    size_t size = strlen(search->path);
    struct span pattern = span_cut(&rest, '/');
    unsigned earlier_count = search->match_count;
    if (enter(search, size, pattern))
        search_below(search, rest);
    if (search->match_count > earlier_count || !has_wildcard(pattern))
        return;

    search->path[size] = '\0';
    int folder = folder_open(size ? search->path : "/");
    struct disk_listing *listing = disk_listing_open(folder);
    disk_close(&folder);
    const char *name;
    while (listing && search->match_count < 2 && (name = disk_listing_next(listing)) != NULL)
        if (wildcard_matches(pattern, name) && enter(search, size, span_of(name)))
            search_below(search, rest);
    disk_listing_close(&listing);
}

bool wildcard_resolve(const char *pattern, struct buffer *path, struct error *error)
{
    if (!TARRY_WITH_WILDCARDS || !has_wildcard(span_of(pattern))) {
        buffer_printf(path, "%s", pattern);
    } else {
        /* The configuration makes every path absolute. */
        struct search search = {.first_match = path};
        search_below(&search, span_of(pattern + 1));
        if (!search.match_count)
            return FAIL(error, ERROR_IO, "no file matches %s", pattern);
        if (search.match_count > 1 && !path->failed)
            return FAIL(error, ERROR_IO, "several files match, such as %s and %s", path->data,
                        search.path);
    }
    return path->failed ? FAIL_MEMORY(error) : true;
}
