#pragma once

#include <stddef.h>

/* The sum of the bytes, modulo 2^32. */
unsigned checksum(const unsigned char* bytes, size_t count);
