#include "agent/daemon/phases.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <re2/re2.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "agent/state/jobs.h"
#include "agent/state/ledger.h"
#include "checks/occupancy.h"
#include "checks/report/codec.h"
#include "common/program.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

// A request is the job's id, a newline and the name. The answer is "ok", or why not.
constexpr size_t kMaxPhaseNameBytes = 64;
constexpr int kMostRequestsAtOnce = 16;
// A user may mark one phase a second, after a burst.
constexpr absl::Duration kPhaseCost = absl::Seconds(1);
constexpr int kPhaseBurst = 60;
constexpr absl::Duration kPhaseAnswerTime = absl::Seconds(5);

struct SocketName {
  explicit SocketName(const std::string& state_dir) {
    const std::string name = "vitals-phase-" + absl::BytesToHexString(Digest(state_dir));
    name.copy(address.sun_path + 1, name.size());
    length = offsetof(sockaddr_un, sun_path) + 1 + name.size();
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address = {.sun_family = AF_UNIX};
  socklen_t length;
};

// The kernel then says who sent each datagram, and gives an unbound socket a name to be answered
// at.
Fd CredentialSocket(int flags) {
  Fd fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | flags, 0));
  const int on = 1;
  setsockopt(fd.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  return fd;
}

struct Datagram {
  std::string text;
  ucred sender;
  sockaddr_un from;
  socklen_t from_length;
};

// There is room for the credentials alone, so any descriptor that is sent along is dropped.
std::optional<Datagram> Receive(int fd) {
  Datagram datagram = {};
  char text[512];
  iovec part = {text, sizeof text};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(ucred))];
  msghdr message = {&datagram.from, sizeof datagram.from, &part, 1, control, sizeof control};
  const ssize_t size = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
  const cmsghdr* header = size < 0 ? nullptr : CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_CREDENTIALS) return {};
  std::memcpy(&datagram.sender, CMSG_DATA(header), sizeof datagram.sender);
  datagram.text.assign(text, size);
  datagram.from_length = message.msg_namelen;
  return datagram;
}

absl::Status CheckPhaseName(absl::string_view name) {
  if (name.size() <= kMaxPhaseNameBytes && Printable(name) == name) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a phase's name is at most ", kMaxPhaseNameBytes, " bytes of printable text"));
}

// Slurm's cgroups are .../uid_1000/job_4711/... or .../slurmstepd.scope/job_4711/... A user can
// make cgroups of any name, but only below its own slice.
bool IsInJobsCgroup(const Machine& machine, pid_t pid, const std::string& job) {
  const RE2 path(absl::StrCat(R"((?m)^[^:]*:[^:]*:/(slurm[^/]*/uid_\d+|system\.slice/[^/]*slurm)",
                              R"(stepd\.scope)/job_)", RE2::QuoteMeta(job), "(/|$)"));
  return RE2::PartialMatch(machine.ReadText(absl::StrCat("/proc/", pid, "/cgroup")), path);
}

// An empty `name` begins none. Adds no report if nothing changes.
void ChangePhase(const Setup& setup, const std::string& job, const std::string& name,
                 std::vector<v1::Report>* reports) {
  v1::Report report = BareReport(setup.config, v1::Report::NOTICE);
  report.set_job(job);
  std::optional<v1::Phase> next;
  if (!name.empty()) {
    next.emplace().set_name(name);
    next->set_start_unix_us(report.time_unix_us());
  }
  if (std::optional<v1::Phase> last = ExchangePhase(setup, job, next)) {
    last->set_end_unix_us(report.time_unix_us());
    *report.add_phases() = *last;
  }
  if (next) *report.add_phases() = *next;
  if (!report.phases().empty()) reports->push_back(std::move(report));
}

}  // namespace

PhaseSocket::PhaseSocket(const std::string& state_dir) : socket_(CredentialSocket(SOCK_NONBLOCK)) {
  const SocketName name(state_dir);
  if (bind(socket_.get(), name.get(), name.length) == 0) return;
  Log("jobs cannot mark phases: ", ErrnoStatus("bind").message());
  socket_ = Fd();
}

absl::Status PhaseSocket::Admit(const Surroundings& surroundings, const ucred& caller,
                                const std::string& job) {
  const absl::Duration now = BootClock();
  std::erase_if(debts_, [&](const auto& debt) { return debt.second <= now; });
  absl::Duration& debt = debts_.try_emplace(caller.uid, now).first->second;
  if (debt - now >= kPhaseBurst * kPhaseCost) {
    return absl::ResourceExhaustedError("too many phases; the limit is one a second");
  }
  debt += kPhaseCost;
  if (!job.empty() && !IsJobId(job)) return absl::InvalidArgumentError("that is no job's id");
  if (caller.uid == 0 || caller.uid == geteuid()) return absl::OkStatus();
  if (job.empty()) return absl::PermissionDeniedError("SLURM_JOB_ID is not set; run it in a job");
  const std::optional<JobNote> note = FindJob(surroundings.setup, job);
  if (note ? note->uid == caller.uid : IsInJobsCgroup(*surroundings.machine, caller.pid, job)) {
    if (!note && !unhooked_jobs_.contains(job) &&
        JobsWithSteps(*surroundings.machine).contains(job)) {
      unhooked_jobs_.insert(job);
    }
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(absl::StrCat("job ", job, " is no job of yours on this node"));
}

std::vector<v1::Report> PhaseSocket::Serve(const Surroundings& surroundings) {
  std::vector<v1::Report> reports;
  for (int i = 0; i < kMostRequestsAtOnce; ++i) {
    const std::optional<Datagram> request = Receive(fd());
    if (!request) break;
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(request->text, absl::MaxSplits('\n', 1));
    const auto& [job, name] = parts;
    absl::Status status = Admit(surroundings, request->sender, job);
    status.Update(CheckPhaseName(name));
    if (status.ok()) ChangePhase(surroundings.setup, job, name, &reports);
    const absl::string_view answer = status.ok() ? "ok" : status.message();
    sendto(fd(), answer.data(), answer.size(), 0, reinterpret_cast<const sockaddr*>(&request->from),
           request->from_length);
  }
  return reports;
}

std::vector<v1::Report> PhaseSocket::EndAbandoned(const Surroundings& surroundings) {
  std::vector<v1::Report> reports;
  if (unhooked_jobs_.empty()) return reports;
  const std::set<std::string> running = JobsWithSteps(*surroundings.machine);
  std::erase_if(unhooked_jobs_, [&](const std::string& job) {
    if (running.contains(job)) return false;
    ChangePhase(surroundings.setup, job, "", &reports);
    return true;
  });
  return reports;
}

absl::Status MarkPhase(const std::string& state_dir, absl::string_view job,
                       absl::string_view name) {
  RETURN_IF_ERROR(CheckPhaseName(name));
  const Fd fd = CredentialSocket(0);
  const timeval patience = absl::ToTimeval(kPhaseAnswerTime);
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    setsockopt(fd.get(), SOL_SOCKET, option, &patience, sizeof patience);
  }
  const SocketName daemon(state_dir);
  if (connect(fd.get(), daemon.get(), daemon.length) != 0) {
    return absl::NotFoundError("phases need the daemon, 'vitals-agent run', on this node");
  }
  const std::string request = absl::StrCat(job.substr(0, 100), "\n", name);
  const bool sent = send(fd.get(), request.data(), request.size(), 0) >= 0;
  const std::optional<Datagram> answer = sent ? Receive(fd.get()) : std::nullopt;
  if (!answer) return absl::DeadlineExceededError("the daemon did not answer");
  if (answer->sender.uid != 0 && answer->sender.uid != geteuid()) {
    return absl::PermissionDeniedError("another user's program answered in the daemon's place");
  }
  return answer->text == "ok" ? absl::OkStatus() : absl::FailedPreconditionError(answer->text);
}

}  // namespace vitals
