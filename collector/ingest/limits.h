// The limits on what one node may send. Each is far above real use.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <mutex>
#include <string>

#include "vitals/v1/agent_service.pb.h"
#include "vitals/v1/report.pb.h"

namespace vitals {

inline constexpr int kMaxItemsPerMessage = 20000;
// Two bytes on the wire can become a record of several hundred, so sizes in memory are limited too.
inline constexpr size_t kMaxParsedReportBytes = size_t{32} << 20;
inline constexpr size_t kMaxParsedMessageBytes = size_t{64} << 20;

// About what the message would take in memory, found without parsing it. Once that is past `limit`
// it stops counting.
size_t ParsedBytes(absl::string_view serialized, const google::protobuf::Descriptor& type,
                   size_t limit);

absl::StatusOr<v1::Upstream> ParseUpstream(absl::string_view serialized);

// Limits the devices and checks, the distinct figures and the length of names. It takes a report,
// or either part of one.
absl::Status CheckReportLimits(const v1::Report& report);

// How much each account may yet send: a full spool at once, and then a steady rate. Thread-safe.
class Allowances {
 public:
  static constexpr double kBurstBytes = 512 << 20;
  static constexpr double kBytesPerSecond = 32 << 10;

  // ResourceExhausted, and nothing is spent, while the account is overdrawn.
  absl::Status Spend(const std::string& account, size_t bytes, absl::Time now);

 private:
  struct Balance {
    double bytes = kBurstBytes;
    absl::Time as_of = absl::InfiniteFuture();
  };

  std::mutex mu_;
  absl::flat_hash_map<std::string, Balance> balances_;  // Guarded by mu_.
};

}  // namespace vitals
