/* Distances on a spherical Earth, and the cells in which to look for the places of an area. */
#ifndef KVD_COMMANDS_GEO_AREA_H
#define KVD_COMMANDS_GEO_AREA_H

#include <stddef.h>

#include "kvd/commands/geo/geohash.h"

enum {
    GEO_MAX_COVER = 9
};

/* A circle or a box. */
struct geo_area {
    struct geo_point centre;
    bool is_box;
    double half_width, half_height; /* in meters; both are a circle's radius */
};

/* In meters, along a great circle. */
double geo_distance(struct geo_point from, struct geo_point to);

/* If so, `*distance` is from the centre. */
bool geo_area_contains(const struct geo_area *area, struct geo_point point, double *distance);

/* Fills `cells` and returns their number. They are the cells that Redis searches, in its order,
 * which shows in the replies that are not sorted. */
size_t geo_area_cover(const struct geo_area *area, struct geo_cell cells[GEO_MAX_COVER]);

#endif
