#include "collector/ingest/dictionary_cache.h"

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

namespace vitals {
namespace {

size_t BytesInMemory(const Decoder& decoder) {
  const v1::Report& frame = decoder.outline.frame;
  size_t bytes = 2 * decoder.dictionary.serialized().size() + frame.gpus_size() * sizeof(v1::Gpu);
  for (const v1::CheckRun& run : frame.checks()) bytes += run.SpaceUsedLong();
  return bytes;
}

}  // namespace

Decoder::Decoder(Dictionary parsed)
    : dictionary(std::move(parsed)),
      outline(Outline::Of(dictionary.Base())),
      bytes(BytesInMemory(*this)) {}

Decoder::Decoder(Dictionary parsed, const v1::Report& base)
    : dictionary(std::move(parsed)), outline(Outline::Of(base)), bytes(BytesInMemory(*this)) {}

absl::StatusOr<std::shared_ptr<const Decoder>> DictionaryCache::Get(const std::string& id) {
  if (auto decoder = Peek(id)) return decoder;
  const int64_t removals = removals_;
  absl::StatusOr<Dictionary> dictionary = store_.ReadDictionary(id);
  if (!dictionary.ok()) {
    const std::lock_guard removal_is_over(removing_);
    return dictionary.status();
  }
  auto decoder = std::make_shared<const Decoder>(*std::move(dictionary));
  const std::lock_guard lock(mu_);
  // One that was removed meanwhile must not come back: ingest would take it for stored.
  if (removals == removals_) AddLocked(decoder);
  return decoder;
}

void DictionaryCache::Load(absl::Span<const LogEntry> entries) {
  constexpr unsigned kMostThreads = 8;
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads(
      std::clamp(std::thread::hardware_concurrency(), 1U, kMostThreads));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t i = next++; i < entries.size(); i = next++) {
        if (!entries[i].action) Get(entries[i].packed.dictionary_id()).IgnoreError();
      }
    });
  }
}

std::shared_ptr<const Decoder> DictionaryCache::Peek(const std::string& id) {
  const std::lock_guard lock(mu_);
  if (const auto found = recent_.find(id); found != recent_.end()) return found->second;
  const auto older = older_.extract(id);
  if (older.empty()) return nullptr;
  AddLocked(older.mapped());
  return older.mapped();
}

void DictionaryCache::Add(std::shared_ptr<const Decoder> decoder) {
  const std::lock_guard lock(mu_);
  AddLocked(std::move(decoder));
}

void DictionaryCache::AddLocked(std::shared_ptr<const Decoder> decoder) {
  if (recent_bytes_ > max_bytes_ / 2) {
    older_ = std::exchange(recent_, {});
    recent_bytes_ = 0;
  }
  recent_bytes_ += decoder->bytes;
  const std::string& id = decoder->dictionary.id();
  recent_[id] = std::move(decoder);
}

void DictionaryCache::Remove(const std::string& id) {
  const std::lock_guard lock(mu_);
  recent_.erase(id);
  older_.erase(id);
  ++removals_;
}

}  // namespace vitals
