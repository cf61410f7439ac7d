add_library(peers_simulation STATIC)
vitals_sources(peers_simulation simulation)
target_link_libraries(peers_simulation PUBLIC vitals_peers)
vitals_test(peers_test . peers_simulation)

add_executable(score_peers score/main.cc)
target_link_libraries(score_peers PRIVATE peers_simulation)
set_target_properties(score_peers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
