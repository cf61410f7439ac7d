pkg_check_modules(MICROHTTPD REQUIRED QUIET IMPORTED_TARGET libmicrohttpd gnutls)

file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
add_custom_command(OUTPUT page_files.cc
  COMMAND ${CMAKE_COMMAND} "-DFILES=${page_files}" -DOUT=page_files.cc
    -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${page_files} VERBATIM)
add_library(vitals_page_files STATIC ${CMAKE_CURRENT_BINARY_DIR}/page_files.cc)
target_include_directories(vitals_page_files PRIVATE ${PROJECT_SOURCE_DIR})
# It is only text, and not there until it is built, so the linters are not told of it.
set_target_properties(vitals_page_files PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(vitals_web STATIC)
vitals_sources(vitals_web .)
target_link_libraries(vitals_web PUBLIC vitals_metrics vitals_peers vitals_analysis vitals_view
  PRIVATE vitals_page_files PkgConfig::MICROHTTPD)
