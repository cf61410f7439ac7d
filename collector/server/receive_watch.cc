#include "collector/server/receive_watch.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <ranges>
#include <utility>
#include <vector>

#include "common/files.h"
#include "common/program.h"
#include "common/rpc/channel.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr int64_t kMostUnfinishedBytes = int64_t{2} * kMaxMessageBytes;
constexpr int64_t kGrowthBytesPerLook = int64_t{32} << 20;
constexpr absl::Duration kGrowthPause = absl::Milliseconds(50);
constexpr absl::Duration kLongestBetweenLooks = absl::Minutes(10);
// Pings, headers and framing are received too, and are in no message.
constexpr int64_t kFramingBytesPerSecond = 256;

int64_t ResidentBytes() {
  int64_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

// The kernel gives no two sockets the same.
uint64_t CookieOf(int socket) {
  uint64_t cookie = 0;
  socklen_t length = sizeof cookie;
  getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &length);
  return cookie;
}

int64_t BytesReceivedBy(int socket) {
  // The start of the kernel's tcp_info, whose header clashes with the C library's.
  struct {
    uint64_t earlier_fields[16];
    int64_t bytes_received;
  } info = {};
  socklen_t length = sizeof info;
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length);
  return info.bytes_received;
}

// The same however the address is spelled: with no zone, and an IPv4 one as such.
std::string PeerKey(absl::string_view host, absl::string_view port) {
  if (host.find('.') < host.find('%')) absl::ConsumePrefix(&host, "::ffff:");
  return absl::StrCat(host.substr(0, host.find('%')), " port ", port);
}

std::string PeerKeyOf(int socket) {
  sockaddr_storage storage = {};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
  if (getpeername(socket, address, &length) == 0) {
    getnameinfo(address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
  }
  return PeerKey(host, port);
}

}  // namespace

struct ReceiveWatch::Connection {
  const int socket;
  const uint64_t cookie;
  const std::string peer;
  Meter taken = 0;  // Since the last look.
  // As of the last look.
  int64_t received = 0;
  int64_t unfinished = 0;
};

ReceiveWatch::ReceiveWatch()
    : looked_at_(BootClock()), worker_([this](const std::stop_token&) {
        const int64_t resident = ResidentBytes();
        if (resident > least_resident_bytes_ + kGrowthBytesPerLook ||
            BootClock() > looked_at_ + kLongestBetweenLooks) {
          least_resident_bytes_ = resident;
          Look();
        }
        least_resident_bytes_ = std::min(least_resident_bytes_, resident);
        return kGrowthPause;
      }) {}

void ReceiveWatch::Add(int socket) {
  const auto added = std::make_shared<Connection>(socket, CookieOf(socket), PeerKeyOf(socket));
  const std::lock_guard lock(mu_);
  if (const auto closed = std::exchange(by_socket_[socket], added)) {
    const auto named = by_peer_.find(closed->peer);
    if (named != by_peer_.end() && named->second == closed) by_peer_.erase(named);
  }
  by_peer_[added->peer] = added;
}

std::shared_ptr<ReceiveWatch::Meter> ReceiveWatch::MeterOf(absl::string_view peer) {
  // "ipv4:10.0.0.1:5000", or "ipv6:%5B::1%5D:5000".
  peer.remove_prefix(peer.find(':') + 1);
  const size_t colon = peer.rfind(':');
  const std::string host =
      absl::StrReplaceAll(peer.substr(0, colon), {{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}});
  const std::lock_guard lock(mu_);
  const auto found = by_peer_.find(PeerKey(host, peer.substr(colon + 1)));
  if (found == by_peer_.end()) return std::make_shared<Meter>();
  return {found->second, &found->second->taken};
}

void ReceiveWatch::Look() {
  const absl::Duration last = std::exchange(looked_at_, BootClock());
  const int64_t framing = kFramingBytesPerSecond * absl::ToInt64Seconds(looked_at_ - last);
  std::unique_lock lock(mu_);
  const std::vector connections(std::from_range, by_socket_ | std::views::values);
  lock.unlock();
  for (const auto& connection : connections) {
    // In this order, so that all that was taken counts as received.
    const int64_t taken = connection->taken.exchange(0);
    const int64_t before = std::exchange(connection->received, BytesReceivedBy(connection->socket));
    connection->unfinished = std::max<int64_t>(
        connection->unfinished + connection->received - before - taken - framing, 0);
    if (connection->unfinished <= kMostUnfinishedBytes) continue;
    // gRPC may have closed it, and the descriptor may be another's by now.
    const Fd copy(fcntl(connection->socket, F_DUPFD_CLOEXEC, 0));
    if (!copy.valid()) continue;
    connection->unfinished = 0;
    if (CookieOf(copy.get()) != connection->cookie) continue;
    shutdown(copy.get(), SHUT_RDWR);
    Log("ended the connection from ", connection->peer, ", which was sending a message of over ",
        FormatSize(kMaxMessageBytes));
  }
}

}  // namespace vitals
