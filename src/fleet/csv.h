/* Reads the cells of a CSV file, as spreadsheets write them. It works in place. */
#ifndef TARRY_FLEET_CSV_H
#define TARRY_FLEET_CSV_H

#include <stdbool.h>

/* To start, set the first three fields. */
struct csv {
    char *rest; /* ends with a NUL */
    char delimiter;
    unsigned line; /* the number of the one in which `rest` starts */
    bool is_row_over;
    bool has_open_quote;
};

/* Returns the next cell, without its quotes and the blanks around it. */
char *csv_take_cell(struct csv *csv);

#endif
