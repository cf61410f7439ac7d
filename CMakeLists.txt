cmake_minimum_required(VERSION 4.4)
project(vitals VERSION 0.1.0 LANGUAGES C CXX)

option(VITALS_TESTS "Build the tests, stand-ins and benchmarks" ON)
option(VITALS_FUZZ "Build the libFuzzer programs, with clang: see the fuzz preset" OFF)
set(VITALS_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/libraries.cmake)
include(cmake/targets.cmake)

# Each folder links only to those above it.
add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(checks)
add_subdirectory(agent)
add_subdirectory(collector)
if(VITALS_TESTS)
  enable_testing()
  add_subdirectory(tests)
elseif(VITALS_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
