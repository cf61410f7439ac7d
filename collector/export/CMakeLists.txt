add_library(vitals_export STATIC)
vitals_sources(vitals_export .)
target_link_libraries(vitals_export PUBLIC vitals_collector vitals_view)
