// The command-line options that the examples share.
#pragma once

#include <initializer_list>
#include <map>
#include <string>

#include "CLI/CLI.hpp"
#include "sinter/dtype.h"
#include "sinter/settings.h"

namespace common {

/// --device, which sets the default device as it is parsed.
inline void add_device_option(CLI::App& app) {
  app.add_option_function<std::string>(
      "-d,--device",
      [](const std::string& name) {
        if (!name.empty()) sinter::set_default_device(sinter::Device::parse(name));
      },
      "cpu, cuda[:N] or vulkan[:N]; Sinter's default device otherwise");
}

/// --dtype, which sets `dtype` to one of `choices`.
inline void add_dtype_option(CLI::App& app, sinter::DType& dtype, const std::string& help,
                             std::initializer_list<sinter::DType> choices = {sinter::f32, sinter::f16, sinter::bf16}) {
  std::map<std::string, sinter::DType> by_name;
  for (const sinter::DType choice : choices) by_name.emplace(name(choice), choice);
  app.add_option_function<std::string>(
         "--dtype", [&dtype, by_name](const std::string& text) { dtype = by_name.at(text); }, help)
      ->check(CLI::IsMember(by_name))
      ->default_str(std::string(name(dtype)));
}

}  // namespace common
