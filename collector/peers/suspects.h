// From a node's many figures to the few devices that explain them.
#pragma once

#include <vector>

#include "checks/code.h"
#include "collector/peers/cohorts.h"
#include "vitals/v1/peers.pb.h"

namespace vitals {

// With no device, message or time.
v1::Finding FleetFinding(const Code& code);

struct Suspect {
  v1::Finding finding;
  std::vector<v1::Outlier> rows;       // One for each category.
  std::vector<const Series*> figures;  // All that are out.
};

// One for each device that has a figure which is an outlier or has drifted.
std::vector<Suspect> FindSuspects(const FigureSource& source);

// Whether two findings would have the same effect, and whether they also say the same.
bool SameOutcome(const v1::Finding& a, const v1::Finding& b);
bool SameStatement(const v1::Finding& a, const v1::Finding& b);

// Whether `a` is listed before `b`: worst first.
bool WorseOutlier(const v1::Outlier& a, const v1::Outlier& b);

}  // namespace vitals
