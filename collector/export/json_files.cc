// JSON lines in numbered files, for a log shipper. A file is never renamed.
#include <absl/strings/str_format.h>
#include <fcntl.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>

#include "checks/report/json.h"
#include "collector/export/sinks.h"
#include "common/files.h"
#include "common/status.h"

namespace vitals::telemetry {
namespace {

constexpr size_t kFileBatchBytes = size_t{4} << 20;
constexpr uint64_t kLeastFileBytes = 4096;

// Cuts off a last line that a crash or a full disk left unfinished, and gives the size.
absl::StatusOr<off_t> CutTornLine(int fd, const std::string& path) {
  const off_t size = lseek(fd, 0, SEEK_END);
  if (size < 0) return ErrnoStatus(path);
  off_t whole = size;
  for (char block[4096]; whole > 0;) {
    const off_t length = std::min<off_t>(whole, sizeof block);
    whole -= length;
    if (pread(fd, block, length, whole) != length) return ErrnoStatus(path);
    const size_t newline = absl::string_view(block, length).rfind('\n');
    if (newline == absl::string_view::npos) continue;
    whole += newline + 1;
    break;
  }
  if (whole < size && ftruncate(fd, whole) != 0) return ErrnoStatus(path);
  return whole;
}

// STEM-000001.jsonl and those after it. It holds no file open, so others may move or remove them.
class NumberedFiles {
 public:
  NumberedFiles(const v1::JsonFilesConfig& config, const char* stem)
      : config_(config), stem_(stem) {}

  void AddLine(const std::string& line) { absl::StrAppend(&lines_, line, "\n"); }
  size_t waiting_bytes() const { return lines_.size(); }

  absl::Status Flush(Tally* tally) {
    if (lines_.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(MakeFolder(config_.folder(), 0750));
    ASSIGN_OR_RETURN(const Fd lock, TryLock(config_.folder() + "/.lock"));
    ASSIGN_OR_RETURN(std::vector<int64_t> numbers, Numbers());
    if (!numbers.empty()) number_ = std::max(number_, numbers.back());
    absl::string_view rest = lines_;
    absl::Status status;
    while ((status = Append(&rest, tally)).ok() && !rest.empty()) ++number_;
    lines_.erase(0, lines_.size() - rest.size());
    // The oldest go even after a failure, which may be for want of their space.
    ASSIGN_OR_RETURN(numbers, Numbers());
    for (const int64_t number : numbers) {
      if (number <= number_ - config_.keep()) unlink(PathOf(number).c_str());
    }
    const Fd folder(open(config_.folder().c_str(), O_RDONLY | O_CLOEXEC));
    if (status.ok() && fsync(folder.get()) != 0) return ErrnoStatus(config_.folder());
    return status;
  }

 private:
  std::string PathOf(int64_t number) const {
    return absl::StrFormat("%s/%s-%06d.jsonl", config_.folder(), stem_, number);
  }

  // In rising order.
  absl::StatusOr<std::vector<int64_t>> Numbers() const {
    static const LazyRE2 kName = {R"(([a-z]+)-(\d{6,15})\.jsonl)"};
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(config_.folder()));
    std::vector<int64_t> numbers;
    for (const std::string& name : names) {
      std::string stem;
      int64_t number = 0;
      if (RE2::FullMatch(name, *kName, &stem, &number) && stem == stem_) numbers.push_back(number);
    }
    return numbers;
  }

  // Takes the lines that fit in the present file. An empty file takes one of any length.
  absl::Status Append(absl::string_view* lines, Tally* tally) const {
    const std::string path = PathOf(number_);
    const Fd file(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0640));
    if (!file.valid()) return ErrnoStatus(path);
    ASSIGN_OR_RETURN(const uint64_t size, CutTornLine(file.get(), path));
    const uint64_t room = std::max(config_.file_size_bytes(), size) - size;
    size_t last = lines->substr(0, room).rfind('\n');
    if (last == absl::string_view::npos && size > 0) return absl::OkStatus();
    if (last == absl::string_view::npos) last = lines->find('\n');
    const absl::string_view taken = lines->substr(0, last + 1);
    absl::Status status = WriteAll(file.get(), path, taken);
    if (status.ok() && fdatasync(file.get()) != 0) status = ErrnoStatus(path);
    if (!status.ok()) return ftruncate(file.get(), size) == 0 ? status : ErrnoStatus(path);
    tally->sent += std::ranges::count(taken, '\n');
    lines->remove_prefix(taken.size());
    return status;
  }

  const v1::JsonFilesConfig config_;
  const char* const stem_;
  int64_t number_ = 1;
  std::string lines_;
};

class JsonFiles : public Sink {
 public:
  explicit JsonFiles(const v1::JsonFilesConfig& config)
      : routine_(config.routine()), reports_(config, "reports"), events_(config, "events") {}

  absl::Status AddReport(const LogEntry& entry, const Decoder& decoder) override {
    if (!routine_ && entry.retention == v1::Report::ROUTINE) return absl::OkStatus();
    ASSIGN_OR_RETURN(const v1::Report report, UnpackEntry(entry, decoder));
    reports_.AddLine(ToJson(report));
    return absl::OkStatus();
  }
  void AddEvent(const v1::Event& event) override { events_.AddLine(ToJson(event)); }

  bool full() const override {
    return reports_.waiting_bytes() + events_.waiting_bytes() >= kFileBatchBytes;
  }

  absl::Status Flush(const std::stop_token& /*stop*/, Tally* tally) override {
    RETURN_IF_ERROR(reports_.Flush(tally));
    return events_.Flush(tally);
  }

 private:
  const bool routine_;
  NumberedFiles reports_;
  NumberedFiles events_;
};

}  // namespace

MadeSink MakeJsonFiles(const v1::JsonFilesConfig& config) {
  if (config.folder().empty()) return absl::InvalidArgumentError("folder must be set");
  if (config.file_size_bytes() < kLeastFileBytes || config.keep() < 2) {
    return absl::InvalidArgumentError("file_size must be at least 4KiB, and keep at least 2");
  }
  return std::make_unique<JsonFiles>(config);
}

}  // namespace vitals::telemetry
