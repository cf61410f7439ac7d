// Makes room for each new connection, by hanging up on the one that has been of no use for longest.
#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

namespace vitals {

// Strangers displace only strangers. Thread-safe. It shuts sockets down and never closes them.
class Connections {
 public:
  static constexpr size_t kMostOfAKind = 256;

  // As a stranger.
  void Add(int socket);
  // At each request that came with credentials.
  void Trust(int socket);
  // Before the socket is closed.
  void Remove(int socket);

 private:
  std::mutex mu_;
  std::vector<int> strangers_, trusted_;  // Guarded by mu_. Oldest first.
};

}  // namespace vitals
