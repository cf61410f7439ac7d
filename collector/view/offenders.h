// Repeat offenders, and a node's evidence for a vendor, as people read them.
#pragma once

#include <absl/time/time.h>

#include <string>

#include "vitals/v1/analysis.pb.h"

namespace vitals {

std::string OffendersText(const v1::OffendersAnswer& answer, absl::Time now, bool colour);

inline constexpr char kOffenderCsvHeader[] =
    "kind,node,device,uuid,serial,incidents,unhealthy_incidents,drains,failed_jobs,last,codes,"
    "failed_on\n";
std::string OffenderCsv(const v1::Offender& offender);

// Plain, and with whole times, since it is for pasting into a ticket.
std::string EvidenceText(const v1::EvidenceAnswer& answer);
// With its header. A row for each episode, and one for each GPU that has none.
std::string EvidenceCsv(const v1::EvidenceAnswer& answer);

// RFC 3339, to the second.
std::string WholeSecond(int64_t unix_us);

}  // namespace vitals
