// The compact form of a report.
//
// From one run to the next, a node's report keeps its names, inventory and most of its numbers.
// That part goes into a dictionary, once. A packed report holds the rest: a small head, and how its
// numbers differ from the dictionary's. It decodes from itself and that dictionary, never from an
// earlier report.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "vitals/v1/packed.pb.h"
#include "vitals/v1/report.pb.h"

namespace vitals {

inline constexpr size_t kMaxReportBytes = size_t{2} << 20;  // Serialized, before packing.
inline constexpr size_t kDigestBytes = 16;

// The first kDigestBytes of the SHA-256.
std::string Digest(absl::string_view bytes);

// Serialized so that equal messages give equal bytes.
std::string StableBytes(const google::protobuf::Message& message);

// "SPOOL-SEQUENCE".
std::string ReportId(absl::string_view spool_id, uint64_t sequence);

// Immutable, so safe to share between threads.
class Dictionary {
 public:
  // Fails on anything malformed or oversized.
  static absl::StatusOr<Dictionary> Parse(std::string serialized);
  // Much quicker, for one that was parsed before and had that id. Fails if the bytes have changed.
  static absl::StatusOr<Dictionary> Known(std::string serialized, absl::string_view id);

  const std::string& id() const { return id_; }
  const std::string& serialized() const { return serialized_; }

  // The report that it was made from, less its head. All but the 8-byte numbers (which include
  // uptime_seconds) are the same in every report that uses this dictionary: node, origin, boot_id,
  // hardware, interval_seconds, the checks with their coverage, and the GPUs' addresses and UUIDs.
  v1::Report Base() const;

  // Only the fields that do not repeat: time_unix_us, verdict, job, source, findings, earlier,
  // statements, phases, kernel_log, cleared, cleared_by, retention, dropped_reports, jobs,
  // clear_position and drain. Much quicker than Unpack, and succeeds exactly when Unpack would.
  absl::StatusOr<v1::Report> UnpackHead(const v1::PackedReport& packed) const;

  // The whole report, less its id.
  absl::StatusOr<v1::Report> Unpack(const v1::PackedReport& packed) const;

 private:
  friend class SplitReport;
  Dictionary() = default;
  // Checks only that the holes lie within the body.
  static absl::StatusOr<Dictionary> Assemble(std::string serialized);
  absl::string_view body() const {
    return absl::string_view(serialized_).substr(body_start_, body_size_);
  }

  std::string id_;
  std::string serialized_;
  size_t body_start_ = 0;
  size_t body_size_ = 0;
  std::vector<uint32_t> holes_;  // Offsets in the body.
};

// A report on its way to being packed.
class SplitReport {
 public:
  // Fails if the report is over kMaxReportBytes or holds invalid UTF-8.
  static absl::StatusOr<SplitReport> Of(v1::Report report);

  // Reports with the same shape can share a dictionary.
  const std::string& shape() const { return shape_; }
  Dictionary MakeDictionary() const;
  // `dictionary` must have been made from a report of the same shape.
  v1::PackedReport Pack(const Dictionary& dictionary, uint64_t sequence) const;

 private:
  SplitReport() = default;

  std::string head_;
  std::string body_;
  std::vector<uint32_t> holes_;
  std::string shape_;
};

}  // namespace vitals
