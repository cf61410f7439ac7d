#include "checks/gpu/smi_output.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include <algorithm>
#include <cstring>
#include <pugixml.hpp>

#include "checks/gpu/smi_gpu.h"
#include "common/status.h"
#include "common/text.h"
#include "common/time_range.h"

namespace vitals {
namespace {

constexpr size_t kNowhere = absl::string_view::npos;
constexpr int kMaxGpus = 256;

struct Complaint {
  absl::string_view words;
  v1::GpuQuery::Outcome outcome;  // Unspecified for one that concerns a single GPU.
};

constexpr Complaint kComplaints[] = {
    {"Unable to determine the device handle", v1::GpuQuery::OUTCOME_UNSPECIFIED},
    {"infoROM is corrupted", v1::GpuQuery::OUTCOME_UNSPECIFIED},
    {"Driver/library version mismatch", v1::GpuQuery::VERSION_MISMATCH},
    {"communicate with the NVIDIA driver", v1::GpuQuery::NO_DRIVER},
    {"Driver Not Loaded", v1::GpuQuery::NO_DRIVER},
    {"find libnvidia-ml.so", v1::GpuQuery::NO_DRIVER},
    {"No devices were found", v1::GpuQuery::NO_DEVICES},
    {"Failed to initialize NVML", v1::GpuQuery::FAILED},
    {"Unable to determine the number of GPUs", v1::GpuQuery::FAILED},
};

// Several times quicker than string_view::find on text that is full of '<'.
size_t Locate(absl::string_view text, absl::string_view wanted, size_t from = 0) {
  const void* found = memmem(text.data() + from, text.size() - from, wanted.data(), wanted.size());
  return found ? static_cast<const char*>(found) - text.data() : kNowhere;
}

// The length of the element that `text` starts with, if it is one that is not read: a list of
// supported clocks, which are most of a document's bytes, or a process's name, which a user
// chooses.
size_t UnreadLength(absl::string_view text) {
  const bool name = absl::StartsWith(text, "<process_name>");
  if (!name && !absl::StartsWith(text, "<supported_clocks>")) return 0;
  const absl::string_view end_tag = name ? "</process_name>" : "</supported_clocks>";
  const size_t end = Locate(text, end_tag);
  if (end == kNowhere) return text.size();
  // A name may itself hold the end tag, so it runs to the last one on its line.
  const absl::string_view after = text.substr(end, name ? 4096 : end_tag.size());
  const size_t line_end = std::min(after.find('\n'), after.find("<process_name>"));
  return end + after.substr(0, line_end).rfind(end_tag) + end_tag.size();
}

// Moves the root element, with which `text` starts, into the result.
absl::StatusOr<std::string> TakeDocument(absl::string_view* text) {
  constexpr absl::string_view kRootEnd = "</nvidia_smi_log>";
  std::string document;
  size_t at = 1;
  while ((at = text->find('<', at)) != kNowhere) {
    const absl::string_view rest = text->substr(at);
    if (absl::StartsWith(rest, kSmiRootTag)) break;
    const bool last = absl::StartsWith(rest, kRootEnd);
    const size_t unread = last ? kRootEnd.size() : UnreadLength(rest);
    if (unread == 0) {
      ++at;
      continue;
    }
    document.append(text->data(), at);
    text->remove_prefix(at + unread);
    at = 0;
    if (last) return document.append(kRootEnd.begin(), kRootEnd.end());
  }
  text->remove_prefix(std::min(at, text->size()));
  return absl::DataLossError("the XML is cut short");
}

void ReadRoot(pugi::xml_node root, v1::Report* report) {
  const auto version = [&](const char* tag, const char* later_tag) {
    const std::string text = SmiText(root.child(tag));
    return text.empty() ? SmiText(root.child(later_tag)) : text;
  };
  report->set_driver_version(version("driver_version", "kmd_version"));
  report->set_cuda_version(version("cuda_version", "cuda_umd_version"));
  if (uint32_t count = 0; absl::SimpleAtoi(root.child_value("attached_gpus"), &count)) {
    report->set_attached_gpus(count);
  }
  if (absl::Time time; absl::ParseTime("%a %b %e %H:%M:%S %Y", root.child_value("timestamp"),
                                       absl::LocalTimeZone(), &time, nullptr) &&
                       InTimeRange(time)) {
    report->set_time_unix_us(absl::ToUnixMicros(time));
  }
  for (const pugi::xml_node child : root.children()) {
    if (absl::string_view(child.name()) == "gpu") {
      v1::Gpu* gpu = report->add_gpus();
      gpu->set_index(report->gpus_size() - 1);
      ReadGpuElement(child, gpu);
    } else if (child.type() == pugi::node_pcdata ||
               absl::string_view(child.name()) == "error_string") {
      ReadSmiComplaints(child.text().get(), report->mutable_gpu_query());
    }
  }
}

absl::Status ReadDocument(absl::string_view* text, v1::Report* report) {
  ASSIGN_OR_RETURN(std::string xml, TakeDocument(text));
  pugi::xml_document document;
  const pugi::xml_parse_result result = document.load_buffer_inplace(
      xml.data(), xml.size(), pugi::parse_escapes | pugi::parse_cdata, pugi::encoding_utf8);
  if (!result) return absl::DataLossError(absl::StrCat("bad XML: ", result.description()));
  const auto gpus = document.first_child().children("gpu");
  if (std::distance(gpus.begin(), gpus.end()) > kMaxGpus) {
    return absl::DataLossError(absl::StrCat("the XML lists more than ", kMaxGpus, " GPUs"));
  }
  ReadRoot(document.first_child(), report);
  return absl::OkStatus();
}

}  // namespace

bool ReadSmiComplaints(absl::string_view text, v1::GpuQuery* query) {
  bool found = false;
  for (const Complaint& complaint : kComplaints) {
    for (size_t at = Locate(text, complaint.words);
         at != kNowhere && query->errors_size() < kMaxGpus;) {
      found = true;
      const size_t start = text.rfind('\n', at) + 1;
      const size_t end = std::min(text.find('\n', at), text.size());
      const std::string line = Excerpt(absl::StripAsciiWhitespace(text.substr(start, end - start)));
      if (complaint.outcome == v1::GpuQuery::OUTCOME_UNSPECIFIED) {
        if (!std::ranges::contains(query->errors(), line)) query->add_errors(line);
      } else if (query->outcome() == v1::GpuQuery::OUTCOME_UNSPECIFIED) {
        query->set_outcome(complaint.outcome);
        query->set_detail(line);
      }
      at = Locate(text, complaint.words, end);
    }
  }
  return found;
}

std::string OutsideSmiDocuments(absl::string_view text) {
  std::string outside;
  for (size_t start = 0; (start = Locate(text, kSmiRootTag)) != kNowhere;) {
    absl::StrAppend(&outside, text.substr(0, start), "\n");
    text.remove_prefix(start);
    TakeDocument(&text).IgnoreError();
  }
  return absl::StrCat(outside, text);
}

void ReadSmiOutput(absl::string_view* text, v1::Report* report) {
  v1::GpuQuery& query = *report->mutable_gpu_query();
  const size_t start = std::min(Locate(*text, kSmiRootTag), text->size());
  const absl::string_view before = absl::StripAsciiWhitespace(text->substr(0, start));
  ReadSmiComplaints(before, &query);
  text->remove_prefix(start);
  absl::Status status;
  if (text->empty()) {
    query.set_no_xml(true);
    status = absl::DataLossError(before.empty()
                                     ? "the output is empty"
                                     : "the output is not nvidia-smi's XML: " + Excerpt(before));
  } else {
    absl::string_view document = *text;
    status = ReadDocument(text, report);
    // When it loses a GPU, nvidia-smi can stop in mid-document with a complaint.
    document.remove_suffix(text->size());
    if (!status.ok()) ReadSmiComplaints(document.substr(document.rfind('>') + 1), &query);
  }
  if (Locate(*text, kSmiRootTag) == kNowhere) ReadSmiComplaints(std::exchange(*text, {}), &query);

  if (query.outcome() != v1::GpuQuery::OUTCOME_UNSPECIFIED) return;
  query.set_outcome(!status.ok()             ? v1::GpuQuery::UNREADABLE
                    : report->gpus().empty() ? v1::GpuQuery::NO_DEVICES
                                             : v1::GpuQuery::ANSWERED);
  if (!status.ok()) query.set_detail(std::string(status.message()));
  if (query.outcome() == v1::GpuQuery::NO_DEVICES) query.set_detail("nvidia-smi lists no GPU");
}

}  // namespace vitals
