#include "kvd/commands/geo/geohash.h"

#include <math.h>

/* Each axis runs from minus its limit to its limit. */
#define LONGITUDE_LIMIT 180.0
#define LATITUDE_LIMIT 85.05112878
#define POLE_LATITUDE 90.0

/* Moves bit n to bit 2n. */
static uint64_t spread_bits(uint32_t value)
{
    uint64_t bits = value;
    for (uint64_t width = 16, mask = UINT32_MAX; width != 0; width /= 2) {
        mask ^= mask << width;
        bits = (bits | bits << width) & mask;
    }
    return bits;
}

/* Moves bit 2n to bit n. */
static uint32_t gather_bits(uint64_t bits)
{
    uint32_t value = 0;
    for (unsigned n = 0; n < 32; n++)
        value |= (uint32_t)(bits >> (2 * n) & 1) << n;
    return value;
}

static uint64_t cell_bits(struct geo_cell cell)
{
    return spread_bits(cell.column) << 1 | spread_bits(cell.row);
}

static uint32_t slot_of(double degrees, double limit, unsigned level)
{
    return (uint32_t)((degrees + limit) / (2 * limit) * (double)(1U << level));
}

static double slot_start(uint32_t slot, double limit, unsigned level)
{
    return slot / (double)(1U << level) * (2 * limit) - limit;
}

static double middle_within(double min, double max, double limit)
{
    return fmax(-limit, fmin(limit, (min + max) / 2));
}

bool geo_is_on_map(struct geo_point point)
{
    return fabs(point.longitude) <= LONGITUDE_LIMIT && fabs(point.latitude) <= LATITUDE_LIMIT;
}

struct geo_cell geo_cell_of(struct geo_point point, unsigned level)
{
    return (struct geo_cell){slot_of(point.longitude, LONGITUDE_LIMIT, level),
                             slot_of(point.latitude, LATITUDE_LIMIT, level), level};
}

double geo_score_of(struct geo_point point)
{
    return (double)cell_bits(geo_cell_of(point, GEO_FINEST_LEVEL));
}

/* ZADD can store any score. C leaves the conversion of these undefined; this is what
 * x86-64 does. */
static uint64_t score_bits(double score)
{
    if (score >= 0x1p64)
        return 0;
    return score >= 0 ? (uint64_t)score : (uint64_t)(int64_t)fmax(score, -0x1p63);
}

struct geo_point geo_point_of(double score)
{
    uint64_t bits = score_bits(score);
    struct geo_box box = geo_cell_box(
        (struct geo_cell){gather_bits(bits >> 1), gather_bits(bits), GEO_FINEST_LEVEL});
    return (struct geo_point){middle_within(box.min.longitude, box.max.longitude, LONGITUDE_LIMIT),
                              middle_within(box.min.latitude, box.max.latitude, LATITUDE_LIMIT)};
}

struct geo_box geo_cell_box(struct geo_cell cell)
{
    return (struct geo_box){
        .min = {slot_start(cell.column, LONGITUDE_LIMIT, cell.level),
                slot_start(cell.row, LATITUDE_LIMIT, cell.level)},
        .max = {slot_start(cell.column + 1, LONGITUDE_LIMIT, cell.level),
                slot_start(cell.row + 1, LATITUDE_LIMIT, cell.level)},
    };
}

void geo_cell_scores(struct geo_cell cell, double *min, double *end)
{
    unsigned finer_bits = 2 * (GEO_FINEST_LEVEL - cell.level);
    *min = (double)(cell_bits(cell) << finer_bits);
    *end = (double)((cell_bits(cell) + 1) << finer_bits);
}

struct geo_cell geo_cell_neighbour(struct geo_cell cell, int east, int north)
{
    uint32_t last = (1U << cell.level) - 1;
    if (east != 0)
        cell.column = (cell.column + (uint32_t)east) & last;
    if (north != 0)
        cell.row = (cell.row + (uint32_t)north) & last;
    return cell;
}

void geohash_text(char text[GEOHASH_TEXT_SIZE], struct geo_point point)
{
    static const char digits[] = "0123456789bcdefghjkmnpqrstuvwxyz";
    struct geo_cell cell = geo_cell_of(point, GEO_FINEST_LEVEL);
    cell.row = slot_of(point.latitude, POLE_LATITUDE, GEO_FINEST_LEVEL);
    uint64_t bits = cell_bits(cell);

    /* Only ten digits have all their five bits. */
    for (unsigned i = 0; i < GEOHASH_TEXT_SIZE - 1; i++)
        text[i] = digits[bits >> (2 * GEO_FINEST_LEVEL - 5 * (i + 1)) & 31];
    text[GEOHASH_TEXT_SIZE - 1] = '0';
}
