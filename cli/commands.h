// The commands. Each prints its result to standard output, and throws if it fails.
#pragma once

#include "cli/options.h"

namespace sinter::cli {

void run_model(const Options& options);
void explain_model(const Options& options);
void bench_model(const Options& options);
void compile_model(const Options& options);

void list_devices();
void show_cache();
void clear_cache();

}  // namespace sinter::cli
