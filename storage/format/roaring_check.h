/* CRoaring's "safe" deserialisation only keeps within the bytes. Every later call takes on trust
 * that values are in order and counts are right, and can run wild if they are not. */
#ifndef STORAGE_FORMAT_ROARING_CHECK_H
#define STORAGE_FORMAT_ROARING_CHECK_H

#include "base/slice.h"

/* Whether `bytes` are exactly one well-formed bitmap in Roaring's portable format. */
bool roaring_bytes_are_sound(struct slice bytes);

#endif
