// Reading much of the log for a caller who may leave.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/types/span.h>

#include "collector/ingest/log_reader.h"
#include "common/status.h"

namespace vitals {

// Long work calls it now and then, and gives up with its error.
using StillWanted = absl::FunctionRef<absl::Status()>;

inline absl::Status ReadRanges(const LogReader& log, absl::Span<const LogRange> ranges,
                               StillWanted wanted, LogReader::Take take) {
  for (LogRange range : ranges) {
    for (bool more = true; more;) {
      RETURN_IF_ERROR(wanted());
      ASSIGN_OR_RETURN(more, log.ReadPage(&range, take));
    }
  }
  return absl::OkStatus();
}

}  // namespace vitals
