#include "collector/web/connections.h"

#include <sys/socket.h>

#include <algorithm>

namespace vitals {

void Connections::Add(int socket) {
  const std::lock_guard lock(mu_);
  Admit(socket, kStranger);
}

void Connections::Use(int socket, Kind kind) {
  const std::lock_guard lock(mu_);
  if (Erase(socket)) Admit(socket, kind);  // Otherwise it has been displaced.
}

void Connections::Remove(int socket) {
  const std::lock_guard lock(mu_);
  Erase(socket);
}

void Connections::Admit(int socket, Kind kind) {
  std::vector<int>& like = sockets_[kind];
  like.push_back(socket);
  if (like.size() <= kMost[kind]) return;
  shutdown(like.front(), SHUT_RDWR);
  like.erase(like.begin());
}

bool Connections::Erase(int socket) {
  return std::ranges::any_of(sockets_, [&](auto& like) { return std::erase(like, socket) > 0; });
}

}  // namespace vitals
