// What the fuzzers share.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/string_view.h>
#include <google/protobuf/message.h>

#include <filesystem>
#include <random>
#include <source_location>
#include <string>

#include "vitals/v1/config.pb.h"
#include "vitals/v1/report.pb.h"

namespace vitals {

// Each fuzzer defines these two. FuzzOne has a limit on its CPU time.
void FuzzOne(absl::string_view input);
// Changes an input by what it means. False leaves it to libFuzzer, which changes bytes.
bool MutateInput(std::string* input, std::mt19937& random);

// Sets, adds, repeats or clears one field, at any depth.
void MutateMessage(google::protobuf::Message* message, std::mt19937& random);
std::string MutateBytes(std::string bytes);

// Each of these ends the program, as a finding, unless its property holds.
using Caller = std::source_location;
void Require(bool holds, absl::string_view detail = "", Caller caller = Caller::current());
void RequireOk(const absl::Status& status, absl::string_view detail = "",
               Caller caller = Caller::current());
void RequireSame(absl::string_view a, absl::string_view b, Caller caller = Caller::current());
// Valid UTF-8 that cannot steer a terminal. A line has no newline either.
void RequireSafeLine(absl::string_view line, Caller caller = Caller::current());
void RequireSafeText(absl::string_view text, Caller caller = Caller::current());
void RequireJson(const std::string& text, Caller caller = Caller::current());
// A judged report can be shown in each form, and packed and unpacked without loss.
void RequireSoundReport(const v1::Report& report);

// For this process alone.
std::filesystem::path ScratchPath();

// Sets most limits, so that the rules which need one run.
const v1::Config& StrictConfig();

}  // namespace vitals
