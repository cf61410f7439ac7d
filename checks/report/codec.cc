#include "checks/report/codec.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

// The low-level calls skip OpenSSL's start-up, which would cost a hook two milliseconds.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "checks/report/free_bytes.h"
#include "checks/report/json_shape.h"
#include "checks/report/number_codec.h"
#include "common/status.h"

namespace vitals {
namespace {

using google::protobuf::io::CodedOutputStream;

const std::vector<const Field*>& HeadFields() {
  static const auto* const fields = [] {
    auto* list = new std::vector<const Field*>;
    for (const char* name :
         {"time_unix_us", "verdict", "job", "source", "findings", "earlier", "statements", "phases",
          "kernel_log", "cleared", "cleared_by", "retention", "dropped_reports", "jobs",
          "clear_position", "drain", "partial"}) {
      list->push_back(v1::Report::descriptor()->FindFieldByName(name));
    }
    return list;
  }();
  return *fields;
}

// Whether every field that is set belongs in a head, or none does.
bool HoldsOnly(const v1::Report& report, bool head) {
  std::vector<const Field*> set;
  v1::Report::GetReflection()->ListFields(report, &set);
  return report.id().empty() && absl::c_all_of(set, [&](const Field* field) {
           return std::ranges::contains(HeadFields(), field) == head;
         });
}

bool IsFree(const FreeBytes& free, uint64_t hole) {
  const auto field = absl::c_upper_bound(
      free.opaque, hole, [](uint64_t offset, const auto& range) { return offset < range.first; });
  return absl::c_binary_search(free.numbers, hole) ||
         (field != free.opaque.begin() && hole + kNumberBytes <= (field - 1)->second);
}

absl::Status Malformed(absl::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat("malformed ", what));
}

absl::Status Oversized(size_t bytes) {
  return absl::ResourceExhaustedError(
      absl::StrCat("the report takes ", bytes, " bytes, over the limit of ", kMaxReportBytes));
}

}  // namespace

std::string Digest(absl::string_view bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, bytes.data(), bytes.size());
  SHA256_Final(digest, &context);
  return {reinterpret_cast<const char*>(digest), kDigestBytes};
}

std::string StableBytes(const Message& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    CodedOutputStream output(&stream);
    output.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&output);
  }
  return bytes;
}

std::string ReportId(absl::string_view spool_id, uint64_t sequence) {
  return absl::StrCat(spool_id, "-", sequence);
}

absl::StatusOr<Dictionary> Dictionary::Assemble(std::string serialized) {
  if (serialized.size() > 2 * kMaxReportBytes) return Oversized(serialized.size());
  v1::Dictionary parts;
  if (!parts.ParseFromString(serialized)) return Malformed("dictionary");
  Dictionary dictionary;
  dictionary.serialized_ = std::move(serialized);
  dictionary.id_ = Digest(dictionary.serialized_);
  dictionary.body_size_ = parts.body().size();
  dictionary.body_start_ =
      parts.body().empty() ? 0 : 1 + CodedOutputStream::VarintSize32(parts.body().size());
  if (dictionary.body() != parts.body()) return Malformed("dictionary");
  dictionary.holes_.reserve(parts.holes_size());
  uint64_t end = 0;
  for (const uint32_t distance : parts.holes()) {
    dictionary.holes_.push_back(end + distance);
    end += uint64_t{distance} + kNumberBytes;
    if (end > dictionary.body_size_) return Malformed("dictionary");
  }
  return dictionary;
}

absl::StatusOr<Dictionary> Dictionary::Parse(std::string serialized) {
  ASSIGN_OR_RETURN(Dictionary dictionary, Assemble(std::move(serialized)));
  v1::Report base;
  if (!base.ParseFromArray(dictionary.body().data(), dictionary.body().size()) ||
      !HoldsOnly(base, /*head=*/false)) {
    return Malformed("dictionary");
  }
  const FreeBytes free = FreeBytesOf(dictionary.body());
  if (!absl::c_all_of(dictionary.holes_, [&](uint32_t hole) { return IsFree(free, hole); })) {
    return Malformed("dictionary");
  }
  return dictionary;
}

absl::StatusOr<Dictionary> Dictionary::Known(std::string serialized, absl::string_view id) {
  ASSIGN_OR_RETURN(Dictionary dictionary, Assemble(std::move(serialized)));
  if (dictionary.id_ != id) return Malformed("dictionary");
  return dictionary;
}

v1::Report Dictionary::Base() const {
  v1::Report base;
  base.ParseFromArray(body().data(), body().size());
  return base;
}

absl::StatusOr<v1::Report> Dictionary::UnpackHead(const v1::PackedReport& packed) const {
  if (packed.head().size() + body_size_ > kMaxReportBytes) {
    return Oversized(packed.head().size() + body_size_);
  }
  v1::Report head;
  if (!ApplyNumbers(packed.values(), holes_, nullptr) || !head.ParseFromString(packed.head()) ||
      !HoldsOnly(head, /*head=*/true)) {
    return Malformed("report");
  }
  return head;
}

absl::StatusOr<v1::Report> Dictionary::Unpack(const v1::PackedReport& packed) const {
  ASSIGN_OR_RETURN(v1::Report report, UnpackHead(packed));
  std::string filled(body());
  ApplyNumbers(packed.values(), holes_, filled.data());
  if (!report.MergeFromString(filled)) return Malformed("report");
  return report;
}

absl::StatusOr<SplitReport> SplitReport::Of(v1::Report report) {
  report.clear_id();
  if (const size_t size = report.ByteSizeLong(); size > kMaxReportBytes) return Oversized(size);
  v1::Report head;
  v1::Report::GetReflection()->SwapFields(&report, &head, HeadFields());
  SplitReport split;
  split.head_ = StableBytes(head);
  split.body_ = StableBytes(report);
  if (!head.ParseFromString(split.head_) || !report.ParseFromString(split.body_)) {
    return absl::InvalidArgumentError("the report holds text that is not UTF-8");
  }
  split.holes_ = FreeBytesOf(split.body_).numbers;
  std::string blanked = split.body_;
  for (const uint32_t hole : split.holes_) blanked.replace(hole, kNumberBytes, kNumberBytes, '\0');
  split.shape_ = Digest(blanked);
  return split;
}

Dictionary SplitReport::MakeDictionary() const {
  v1::Dictionary parts;
  parts.set_body(body_);
  uint32_t end = 0;
  for (const uint32_t hole : holes_) {
    parts.add_holes(hole - end);
    end = hole + kNumberBytes;
  }
  return Dictionary::Parse(parts.SerializeAsString()).value();
}

v1::PackedReport SplitReport::Pack(const Dictionary& dictionary, uint64_t sequence) const {
  v1::PackedReport packed;
  packed.set_sequence(sequence);
  packed.set_dictionary_id(dictionary.id());
  packed.set_values(EncodeNumbers(dictionary.body().data(), body_.data(), holes_));
  packed.set_head(head_);
  return packed;
}

}  // namespace vitals
