/* The release of pyov that these headers belong to. */
#pragma once

#define PYOV_VERSION "0.2.0"
