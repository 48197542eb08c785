/* The caller's cipher for exported and cached models. */
#pragma once

#include "base/buffer.h"

/* Replaces `*bytes` with what `func` makes of them, or keeps them if it is NULL. Either way, and on
 * failure too, the caller releases `*bytes`. */
MUST_USE ov_status_e codec_apply(encryption_func func, buffer **bytes);
/* Writes `bytes` to a file that appears only once it is whole. */
MUST_USE ov_status_e codec_write_file(const buffer *bytes, const char *path, bool durable);
