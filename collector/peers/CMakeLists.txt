add_library(vitals_peers STATIC)
vitals_sources(vitals_peers .)
target_link_libraries(vitals_peers PUBLIC vitals_collector vitals_view)
