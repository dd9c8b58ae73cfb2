// Marks what libsinter exports. Everything else in the library is hidden.
#pragma once

#define SINTER_API __attribute__((visibility("default")))
