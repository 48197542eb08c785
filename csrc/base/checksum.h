/* A fast 64-bit hash against accidents, not adversaries. It is part of the file format. */
#pragma once

#include "base/buffer.h"

uint64_t checksum_bytes(uint64_t seed, const void *data, size_t size);

/* The checksum of a range of `from`, which is not made resident. If `copy` is given, the bytes are
 * left there too. */
MUST_USE ov_status_e checksum_buffer(const buffer *from, size_t offset, size_t size, void *copy,
                                     uint64_t *out);
