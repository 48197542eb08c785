#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_CAPACITY];

/* Formats apart from `message`, since an argument may point into it. */
static void write_message(const char *format, va_list arguments, bool keep_old) {
    char text[ERROR_CAPACITY];
    if (vsnprintf(text, sizeof text, format, arguments) < 0) text[0] = 0;
    if (keep_old) {
        strncat(text, ": ", sizeof text - 1 - strlen(text));
        strncat(text, message, sizeof text - 1 - strlen(text));
    }
    memcpy(message, text, strlen(text) + 1);
}

void error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_message(format, arguments, false);
    va_end(arguments);
}

void error_prefix(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_message(format, arguments, true);
    va_end(arguments);
}

const char *error_message(void) { return message; }
