#include "collector/web/connections.h"

#include <sys/socket.h>

namespace vitals {
namespace {

void AdmitSocket(int socket, std::vector<int>* kind) {
  kind->push_back(socket);
  if (kind->size() <= Connections::kMostOfAKind) return;
  shutdown(kind->front(), SHUT_RDWR);
  kind->erase(kind->begin());
}

}  // namespace

void Connections::Add(int socket) {
  const std::lock_guard lock(mu_);
  AdmitSocket(socket, &strangers_);
}

void Connections::Trust(int socket) {
  const std::lock_guard lock(mu_);
  const bool open = std::erase(strangers_, socket) + std::erase(trusted_, socket) > 0;
  if (open) AdmitSocket(socket, &trusted_);
}

void Connections::Remove(int socket) {
  const std::lock_guard lock(mu_);
  std::erase(strangers_, socket);
  std::erase(trusted_, socket);
}

}  // namespace vitals
