add_executable(history_simulator)
vitals_sources(history_simulator .)
target_link_libraries(history_simulator PRIVATE vitals_uplink)
set_target_properties(history_simulator PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
