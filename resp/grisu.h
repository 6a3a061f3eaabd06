/* The decimal digits of a double, by Grisu2 (Florian Loitsch, "Printing Floating-Point Numbers
 * Quickly and Accurately with Integers", 2010).
 *
 * The digits always read back as the same number, and nearly always are the fewest that do. Redis
 * shows the same exceptions (1e23 is 9999999999999999e7), so an exact method would not match it. */
#ifndef RESP_GRISU_H
#define RESP_GRISU_H

#include <stdint.h>

/* digits * 10^exponent */
struct scaled_decimal {
    uint64_t digits;
    int exponent;
};

/* `value` is finite and above zero. */
struct scaled_decimal grisu_digits(double value);

#endif
