// Makes room for each new connection, by hanging up on the one that has been of no use for longest.
#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <vector>

namespace vitals {

// A connection displaces only its own kind. Thread-safe. It shuts sockets down, and closes none.
class Connections {
 public:
  // A download is a long answer, such as all the metrics, which takes memory until it is read.
  enum Kind { kStranger, kTrusted, kDownload };
  static constexpr std::array<size_t, 3> kMost = {128, 128, 8};

  // As a stranger.
  void Add(int socket);
  // At each request that came with credentials.
  void Use(int socket, Kind kind);
  // Before the socket is closed.
  void Remove(int socket);

 private:
  void Admit(int socket, Kind kind);
  bool Erase(int socket);

  std::mutex mu_;
  std::array<std::vector<int>, kMost.size()> sockets_;  // Guarded by mu_. Oldest first.
};

}  // namespace vitals
