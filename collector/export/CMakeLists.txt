find_package(CURL REQUIRED)
find_package(Snappy CONFIG REQUIRED)

add_library(vitals_export STATIC)
vitals_sources(vitals_export . series)
target_link_libraries(vitals_export PUBLIC vitals_collector vitals_view
  PRIVATE CURL::libcurl Snappy::snappy)
