#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "checks/import/import.h"
#include "checks/judge.h"
#include "checks/kernel_log/log_line.h"
#include "common/units.h"
#include "tests/checks/kernel_log/logged_node.h"

namespace vitals {
namespace {

using testing::ElementsAre;

// "node: findings" for each report.
std::vector<std::string> Imported(const std::string& text) {
  std::vector<v1::Report> reports;
  EXPECT_OK(ImportText(text, &reports));
  std::vector<std::string> lines;
  for (v1::Report& report : reports) {
    v1::History history;
    Judge({}, &history, &report);
    lines.push_back(report.node() + ": " + absl::StrJoin(Summaries(report.findings()), "; "));
  }
  return lines;
}

TEST(SavedLogTest, EveryPrefixGivesTheSameFault) {
  const std::pair<std::string, std::string> prefixes[] = {
      {"", ""},
      {"[  781.548779] ", ""},
      {"[  781.548779] [ T1234] ", ""},
      {"<4>[  781.548779] ", ""},
      {"[Tue Jan  5 16:24:18 2027] ", ""},
      {"[Jan 5 16:24] ", ""},
      {"2027-01-05T12:02:03,470068+00:00 ", ""},
      {"kern  :warn  : 2027-01-05T12:02:03,470068+00:00 ", ""},
      {"4,3964,206764307,-,caller=T1;", ""},
      {"2027-01-05T17:10:43+0000 gpu1 kernel: ", "gpu1"},
      {"2027-01-05T17:10:43.120000+01:00 gpu1 kernel: [  781.548779] ", "gpu1"},
      {"Jan  5 11:08:03 gpu1 kernel: [781.426276] ", "gpu1"},
      {"Jan 05 11:08:03.120000 gpu1 kernel: ", "gpu1"},
      {"Tue 2027-01-05 11:08:03 UTC gpu1 kernel: ", "gpu1"},
      {"[  781.548779] gpu1 kernel: ", "gpu1"},
      {"gpu1: [  781.548779] ", "gpu1"},
      {"Jan  5 11:08:03 gpu1.example.org kernel: ", "gpu1"},
      {"<4>1 2027-01-05T17:10:43.12Z gpu1 kernel - - - [  781.548779] ", "gpu1"},
      {"<4>1 2027-01-05T17:10:43Z gpu1 kernel - - [meta a=\"b c\"][origin] ", "gpu1"},
      {"kern: warning: [2027-01-05T17:10:43.12Z]: ", ""},
      {"10.0.0.7: kern:    info: [2027-01-05T17:10:43.12Z]: ", "10.0.0.7"},
  };
  for (const auto& [prefix, node] : prefixes) {
    const std::string clean = prefix + "eth0: renamed\n" + prefix + XidLine(48) + "\n";
    for (const std::string& text :
         {clean, "\xef\xbb\xbf$ dmesg\n\n" + clean,
          absl::StrReplaceAll(clean, {{"\n", "\r\n\r\n"}}), clean.substr(0, clean.size() - 1)}) {
      EXPECT_THAT(Imported(text), ElementsAre(node + ": unhealthy xid-48 0000:3b:00.0")) << text;
    }
  }
}

TEST(SavedLogTest, ACentralSyslogGivesAReportForEachHost) {
  EXPECT_THAT(Imported("Jan  5 11:08:03 gpu1 kernel: eth0: renamed\n"
                       "Jan  5 11:08:04 gpu2 kernel: " +
                       XidLine(79) + "\nJan  5 11:08:05 gpu1 eve: " + XidLine(79)),
              ElementsAre("gpu1: ", "gpu2: unhealthy xid-79 0000:3b:00.0"));
}

TEST(SavedLogTest, AProcessNameCannotMoveAFaultToAnotherHost) {
  EXPECT_THAT(
      Imported("[    5.000000] gpu2 kernel:  invoked oom-killer\n[    6.000000] " + XidLine(79)),
      testing::Contains(": unhealthy xid-79 0000:3b:00.0"));
}

TEST(SavedLogTest, ARebootInASavedLogCuresNothing) {
  EXPECT_THAT(Imported(XidLine(48) + "\nLinux version 6.1.0 (a@b)\nNVRM: loading NVIDIA UNIX x"),
              ElementsAre(": unhealthy xid-48 0000:3b:00.0"));
}

TEST(SavedLogTest, WhatCannotBeTrustedIsNeverHealthy) {
  EXPECT_THAT(Imported("[    5.000000] eth0: renamed\nlevel=warn msg= " + XidLine(79)),
              ElementsAre(": unknown check-error"));
  EXPECT_THAT(Imported("Jan  5 11:08:03 gpu1 sshd[3]: hello"),
              ElementsAre(": unknown check-error"));
}

TEST(SavedLogTest, ATimeWithoutAYearIsTheLastSuch) {
  const auto read = [](const char* time) {
    return FormatUtc(ParseLogTime(time, absl::FromUnixSeconds(1799150400))  // 2027-01-05.
                         .value_or(absl::UnixEpoch()));
  };
  EXPECT_EQ(read("Jan  5 11:08:03"), "2027-01-05T11:08:03Z");
  EXPECT_EQ(read("Dec 31 23:00:00"), "2026-12-31T23:00:00Z");
  EXPECT_EQ(read("Feb 29 01:00:00"), "2024-02-29T01:00:00Z");
  EXPECT_EQ(read("2026-03-01T12:00:00,000000+02:00"), "2026-03-01T10:00:00Z");
}

TEST(SavedLogTest, ProgramsThatWriteToSyslogForgeNothing) {
  for (const char* prefix : {"<12>1 2027-01-05T17:10:43Z gpu1 kernel - - - ",
                             "<4>1 2027-01-05T17:10:43Z gpu1 logger - - - ",
                             "user: warning: [2027-01-05T17:10:43Z]: "}) {
    EXPECT_THAT(Imported("[  1.000000] eth0: up\n" + (prefix + XidLine(79))), ElementsAre(": "));
  }
}

TEST(SavedLogTest, FaultBehindAnUnknownPrefixIsUnknownSavedOrLive) {
  const std::string line = "<4>host=gpu1 msg= " + XidLine(79) + "\n";
  EXPECT_THAT(Imported(line), ElementsAre(": unknown check-error"));
  LoggedNode node;
  AppendToFile(node.path, line);
  EXPECT_THAT(node.After({}), ElementsAre("unknown kernel-log-unread"));
  EXPECT_THAT(node.After({}), ElementsAre("unknown kernel-log-unread"));
  node.Wait(25 * 3600);
  EXPECT_THAT(node.After({}), testing::IsEmpty());
}

TEST(SavedLogTest, UncorrectedMemoryErrorsOfAmdAndOfFirmwareDrain) {
  const auto record = [](const std::string& grade, const std::string& section) {
    return LoggedNode().After({"{1}[Hardware Error]: event severity: " + grade,
                               "{1}[Hardware Error]:  Error 0, type: " + grade,
                               "{1}[Hardware Error]:   section_type: " + section,
                               "{1}[Hardware Error]:   error_type: 3, multi-bit ECC"})[0];
  };
  EXPECT_EQ(record("recoverable", "memory error"), "unhealthy memory-error-uncorrected");
  EXPECT_EQ(record("corrected", "memory error"), "degraded machine-check");
  EXPECT_EQ(record("recoverable", "PCIe error"), "degraded machine-check");
  EXPECT_THAT(LoggedNode().After({"[Hardware Error]: CPU:0 (19:1:1) MC17_STATUS[Over|-|MiscV|AddrV|"
                                  "-|-|SyndV|UECC|Deferred|-|-]: 0xdc2030000000011b"}),
              ElementsAre("unhealthy memory-error-uncorrected"));
}

TEST(SavedLogTest, IgnoredGpuStandsForNothing) {
  LoggedNode node;
  EXPECT_THAT(node.After({XidLine(48)}), ElementsAre("unhealthy xid-48 gpu0"));
  node.config.mutable_gpu()->add_ignore("0000:3b:00.0");
  EXPECT_THAT(node.After({}), testing::IsEmpty());
  EXPECT_THAT(node.After({XidLine(79)}), testing::IsEmpty());
}

TEST(SavedLogTest, TimeThatCannotBeStoredIsNoTime) {
  for (const char* time : {"0027-01-04T18:00:00Z", "Jan  4 18:00:00 0000", "infinite-future"}) {
    EXPECT_EQ(ParseLogTime(time, absl::FromUnixSeconds(1800000000)), std::nullopt) << time;
  }
}

TEST(SavedLogTest, FaultAtTheEndOfALineOfManyMessagesIsFound) {
  std::string line = "[1.000000] ";
  for (int i = 0; i < 300; ++i) line += "EDAC MC0: 1 CE error on A1 (row:0) ";
  EXPECT_THAT(Imported(line + "EDAC MC0: 1 UE error on A2 (row:0)"),
              ElementsAre(testing::HasSubstr("unhealthy memory-error-uncorrected A2")));
}

}  // namespace
}  // namespace vitals
