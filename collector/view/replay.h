// What another policy would have changed, as people read it.
#pragma once

#include <string>

#include "vitals/v1/analysis.pb.h"

namespace vitals {

std::string ReplayText(const v1::ReplayAnswer& answer, bool colour);

inline constexpr char kReplayCsvHeader[] =
    "node,verdict,new_verdict,current,reports,first,last,code,device,message\n";
std::string ReplayCsv(const v1::ReplayChange& change);

}  // namespace vitals
