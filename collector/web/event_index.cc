#include "collector/web/event_index.h"

#include <algorithm>
#include <set>

#include "common/host_list.h"
#include "common/status.h"
#include "common/units.h"

namespace vitals {

absl::StatusOr<bool> EventIndex::CatchUp(absl::Duration budget) {
  const absl::Duration deadline = BootClock() + budget;
  const int64_t end = core_.events_saved_through();
  do {
    ASSIGN_OR_RETURN(const auto events,
                     core_.store.ReadEvents({.after = through_, .through = end}));
    for (const v1::Event& event : events) Add(event);
    through_ = events.empty() ? std::max(through_, end) : events.back().position();
  } while (through_ < end && BootClock() < deadline);
  return through_ >= end;
}

void EventIndex::Add(const v1::Event& event) {
  const auto note = [&](Positions& positions) {
    if (positions.size() == kMostEvents) positions.erase(positions.begin());
    positions.push_back(event.position());
  };
  if (event.kind() != v1::Event::JOINED || !event.findings().empty()) note(all_);
  if (!event.node().empty()) return note(of_node_[event.node()]);
  if (event.nodes().empty()) return note(of_fleet_);
  // A mute may name a million nodes that do not exist.
  for (const std::string& node :
       ExpandHostList(event.nodes()).value_or(std::vector<std::string>())) {
    core_.fleet.Visit(node, [&](const v1::NodeState&) { note(of_node_[node]); });
  }
}

absl::StatusOr<std::vector<v1::Event>> EventIndex::Newest(const NodeFilter& filter,
                                                          size_t count) const {
  std::set<int64_t, std::greater<>> newest;
  const auto consider = [&](const Positions& positions) {
    for (const int64_t position : positions) {
      if (newest.size() < count || position > *newest.rbegin()) newest.insert(position);
      if (newest.size() > count) newest.erase(std::prev(newest.end()));
    }
  };
  consider(filter.names() ? of_fleet_ : all_);
  if (filter.names()) {
    for (const std::string& node : *filter.names()) {
      if (const auto found = of_node_.find(node); found != of_node_.end()) consider(found->second);
    }
  }
  std::vector<v1::Event> events;
  for (const int64_t position : newest) {  // Retention may have taken some.
    ASSIGN_OR_RETURN(const auto read,
                     core_.store.ReadEvents({.after = position - 1, .through = position}));
    events.append_range(read);
  }
  return events;
}

}  // namespace vitals
