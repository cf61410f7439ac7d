# Writes OUT, which defines PageFiles() as the text of FILES. It does not use #embed, because
# ccache 4.7 then keeps serving a file's old contents.
set(rows "")
foreach(path IN LISTS FILES)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND rows "{\"${name}\", R\"page_file(${text})page_file\"},\n")
endforeach()
file(WRITE ${OUT} "#include \"collector/web/page_files.h\"
const std::map<std::string, std::string>& vitals::PageFiles() {
  static const auto& files = *new std::map<std::string, std::string>{\n${rows}};
  return files;
}
")
