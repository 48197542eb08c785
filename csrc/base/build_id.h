#pragma once

/* A hash of the sources that this library was built from. */
extern const char *const build_id;
