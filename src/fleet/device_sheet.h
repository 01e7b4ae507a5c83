/* Reads a list of devices that a spreadsheet has saved as CSV. Only fleet/device_list.c uses it. */
#ifndef TARRY_FLEET_DEVICE_SHEET_H
#define TARRY_FLEET_DEVICE_SHEET_H

#include "fleet/csv.h"
#include "fleet/device_list.h"

struct device_sheet {
    struct csv csv;
    int column_count;
    int id_column;
    int groups_column; /* -1 if there is none */
    unsigned row_line; /* the number of the line on which the last row began */
};

/* Returns false unless the first row with anything in it has the column `id`. It then leaves `text`
 * as it was. */
bool device_sheet_open(struct device_sheet *sheet, char *text, const char *path);
/* Reads a row, in place. The id of an empty one is "". Returns what is wrong with it, or NULL. */
const char *device_sheet_read_row(struct device_sheet *sheet, struct listed_device *device);

#endif
