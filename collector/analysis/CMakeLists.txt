add_library(vitals_analysis STATIC)
vitals_sources(vitals_analysis .)
target_link_libraries(vitals_analysis PUBLIC vitals_collector vitals_view)
