// A job's suspects as people read them.
#pragma once

#include <string>
#include <vector>

#include "vitals/v1/analysis.pb.h"

namespace vitals {

// In the answer's order.
std::vector<std::string> BlamedNames(const v1::BlameAnswer& answer, v1::BlamedNode::Status status);

// One sentence.
std::string BlameConclusion(const v1::BlameAnswer& answer);

std::string BlameText(const v1::BlameAnswer& answer, bool colour);

// With its header. A row for each clue, and one for each node that has none.
std::string BlameCsv(const v1::BlameAnswer& answer);

}  // namespace vitals
