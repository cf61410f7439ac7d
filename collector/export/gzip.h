// Compression for HTTP bodies.
#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <string>

namespace vitals {

// At the quickest level.
inline std::string Gzipped(const std::string& bytes) {
  namespace io = google::protobuf::io;
  std::string zipped;
  io::StringOutputStream sink(&zipped);
  io::GzipOutputStream::Options options;
  options.compression_level = 1;
  io::GzipOutputStream gzip(&sink, options);
  io::CodedOutputStream(&gzip).WriteString(bytes);
  gzip.Close();
  return zipped;
}

}  // namespace vitals
