/* The real types narrower than f32, as their bits. */
#pragma once

#include "base/types.h"

double minifloat_decode(element_type type, uint32_t bits);
/* Rounds to nearest, ties to even. A type with no infinity saturates. */
uint32_t minifloat_encode(element_type type, double x);
