#include "tools/admin/databases.h"

#include <inttypes.h>
#include <stdio.h>

int database_of_table(const struct catalog *catalog, uint32_t table)
{
    for (size_t i = 0; i < catalog->tables.count; i++) {
        if (catalog->tables.items[i] == table)
            return (int)i;
    }
    return -1;
}

struct phrase table_phrase(const struct catalog *catalog, uint32_t table)
{
    struct phrase name;
    int db = database_of_table(catalog, table);
    (void)snprintf(name.text, sizeof name.text, "%s %" PRIu32, db >= 0 ? "database" : "table",
                   db >= 0 ? (uint32_t)db : table);
    return name;
}
