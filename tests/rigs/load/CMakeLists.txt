add_executable(load_simulator)
vitals_sources(load_simulator .)
target_link_libraries(load_simulator PRIVATE vitals_uplink snappy curl)
set_target_properties(load_simulator PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
