#include "base/build_id.h"

#ifndef PYOV_BUILD_ID
#define PYOV_BUILD_ID __DATE__ " " __TIME__
#endif

const char *const build_id = PYOV_BUILD_ID;
