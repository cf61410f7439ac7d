// The files of page/, which embed.cmake compiles into the program.
#pragma once

#include <map>
#include <string>

namespace vitals {

// By name.
const std::map<std::string, std::string>& PageFiles();

}  // namespace vitals
