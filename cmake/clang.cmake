# A toolchain file for clang with GCC's standard library. Left to itself, clang takes the
# distribution's, which may be too old.
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)

execute_process(COMMAND c++ -x c++ -E -v /dev/null
  OUTPUT_QUIET ERROR_VARIABLE search_paths COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n [^ \n]*/c\\+\\+[^ \n]*" search_paths "${search_paths}")
list(TRANSFORM search_paths REPLACE "\n " "-isystem")
list(JOIN search_paths " " search_paths)
set(CMAKE_CXX_FLAGS_INIT "-nostdinc++ ${search_paths}")

execute_process(COMMAND c++ -print-file-name=libstdc++.so
  OUTPUT_VARIABLE library COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET library PARENT_PATH library)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${library} -Wl,-rpath,${library}")
