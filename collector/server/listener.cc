#include "collector/server/listener.h"

#include <absl/container/flat_hash_set.h>
#include <absl/time/clock.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>

#include "collector/web/web_server.h"
#include "common/program.h"
#include "common/units.h"

namespace vitals {
namespace {

// For the store, HTTP, the exporters and Slurm's commands.
constexpr int64_t kReservedDescriptors = 512;
constexpr size_t kMostHandshakes = 128;
constexpr absl::Duration kUsualHandshakeTime = absl::Milliseconds(500);

void SetSocketFlag(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof value);
}

// One socket for each of the host's addresses. None if one of them is taken.
std::vector<Fd> BindHost(const std::string& host, int* port) {
  const addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  std::vector<Fd> sockets;
  absl::flat_hash_set<std::string> seen;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(each->ai_addr), each->ai_addrlen).second)
      continue;
    Fd bound(socket(each->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    SetSocketFlag(bound.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    SetSocketFlag(bound.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
    // Both families keep the port in the same place.
    in_port_t& own_port = reinterpret_cast<sockaddr_in*>(each->ai_addr)->sin_port;
    own_port = htons(*port);
    socklen_t length = each->ai_addrlen;
    if (bind(bound.get(), each->ai_addr, length) != 0 ||
        listen(bound.get(), std::numeric_limits<int>::max()) != 0 ||
        getsockname(bound.get(), each->ai_addr, &length) != 0) {
      if (errno == EADDRINUSE) return {};
      continue;
    }
    *port = ntohs(own_port);
    sockets.push_back(std::move(bound));
  }
  return sockets;
}

}  // namespace

absl::StatusOr<std::vector<Fd>> Listener::Bind(Address* address) {
  const std::string wanted = address->ToString();
  // Either wildcard means every address of both families, where the machine has both.
  const bool wildcard = address->host == "0.0.0.0" || address->host == "::";
  std::vector<Fd> sockets = BindHost(wildcard ? "::" : address->host, &address->port);
  if (wildcard && sockets.empty()) sockets = BindHost("0.0.0.0", &address->port);
  if (sockets.empty()) return CannotListen(wanted);
  return sockets;
}

Listener::Listener(std::vector<Fd> sockets, grpc::experimental::ExternalConnectionAcceptor& server,
                   const Gate& gate, ReceiveWatch& watch)
    : sockets_(std::move(sockets)),
      server_(server),
      gate_(gate),
      watch_(watch),
      most_descriptors_(sysconf(_SC_OPEN_MAX)),
      worker_(std::bind_front(&Listener::Accept, this)) {}

absl::Duration Listener::Accept(const std::stop_token& stop) {
  if (!HasRoomForHandshake()) return absl::Milliseconds(5);
  std::vector<pollfd> waiting;
  waiting.reserve(sockets_.size());
  for (const Fd& socket : sockets_) waiting.push_back({.fd = socket.get(), .events = POLLIN});
  const std::stop_callback interrupt(stop, [&] { shutdown(sockets_.front().get(), SHUT_RDWR); });
  poll(waiting.data(), waiting.size(), -1);
  for (const Fd& socket : sockets_) {
    const int accepted = accept4(socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (accepted < 0 && (errno == EMFILE || errno == ENFILE)) {
      SayOutOfDescriptors();
      return absl::Milliseconds(100);
    }
    if (accepted < 0) continue;
    // The lowest free descriptor is given out, so all below this one are in use.
    if (accepted >= most_descriptors_ - std::min(kReservedDescriptors, most_descriptors_ / 4)) {
      close(accepted);
      SayOutOfDescriptors();
      continue;
    }
    SetSocketFlag(accepted, IPPROTO_TCP, TCP_NODELAY, 1);
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
    connection.listener_fd = socket.get();
    connection.fd = accepted;
    handshakes_.push_back(BootClock());
    watch_.Add(accepted);
    server_.HandleNewConnection(&connection);
  }
  return absl::ZeroDuration();
}

// gRPC does not say when a handshake ends, but each client's first act after one is a call.
bool Listener::HasRoomForHandshake() {
  const int64_t before = std::exchange(arrivals_, gate_.arrivals());
  const absl::Duration stale = BootClock() - kUsualHandshakeTime;
  for (int64_t ended = arrivals_ - before;
       !handshakes_.empty() && (ended > 0 || handshakes_.front() < stale); --ended) {
    handshakes_.pop_front();
  }
  return handshakes_.size() < kMostHandshakes;
}

void Listener::SayOutOfDescriptors() {
  if (absl::AbsDuration(absl::Now() - complained_) < absl::Minutes(1)) return;
  complained_ = absl::Now();
  Log("turning connections away, since each takes a file descriptor and the limit is ",
      most_descriptors_, "; raise it (LimitNOFILE in the systemd unit)");
}

}  // namespace vitals
