#include <google/protobuf/util/message_differencer.h>
#include <sys/stat.h>

#include "collector/store/sqlite_file.h"
#include "common/files.h"
#include "tests/collector/rig.h"

namespace vitals {
namespace {

// Opening must fail, and must leave the file as it was.
std::string RefusalToOpen(const std::string& path) {
  const std::string before = ReadFile(path).value();
  const absl::Status status = OpenSqliteStore(path).status();
  EXPECT_TRUE(ReadFile(path).value() == before);
  return std::string(status.message());
}

TEST(StoreTest, ReportComesBackAsItWasSent) {
  Rig rig;
  v1::Report report = With(GpuRun("n1", "pF"), "job: '4711' measurements { value: 0.1 }");
  rig.Send({report});
  report.mutable_measurements(0)->set_value(1.0 / 3);
  rig.Send({report});
  report.set_id("spool-2");
  EXPECT_EQ(rig.Reports().back().DebugString(), report.DebugString());
}

TEST(StoreTest, ReadsPastOnePageAndSelectsByTimeAndNode) {
  Rig rig;
  std::vector<v1::Report> reports(2100, GpuRun("n1", "p"));
  for (size_t i = 0; i < reports.size(); ++i) reports[i].set_time_unix_us(i + 1);
  reports[2050].set_node("n2");
  rig.Send(reports);
  EXPECT_EQ(rig.Ids().size(), 2100);
  EXPECT_THAT(rig.Ids({.since_unix_us = 1500, .until_unix_us = 1502}),
              ElementsAre("spool-1500", "spool-1501"));
  EXPECT_THAT(rig.Ids({}, NodeFilter::Of("n[2-3]").value()), ElementsAre("spool-2051"));
}

TEST(StoreTest, FailedCommitChangesNothingAndCanBeSentAgain) {
  Rig rig;
  const v1::Upstream message = rig.spool.Pack({GpuRun("n1", "F")});
  rig.FailInserts("log");
  EXPECT_THAT(rig.Deliver(message).status().ToString(), HasSubstr("the disk is full"));
  EXPECT_THAT(rig.fleet->Summaries(), IsEmpty());
  rig.Mend();
  ASSERT_OK(rig.Deliver(message));
  EXPECT_THAT(rig.Ids(), ElementsAre("spool-1"));
}

TEST(StoreTest, EventsLostInACrashComeBack) {
  Rig rig;
  rig.FailInserts("events");
  rig.Send({GpuRun("n1", "F")});
  EXPECT_FALSE(rig.ledger->SaveSnapshot().ok());
  rig.Mend();
  ASSERT_OK(rig.Restart());
  EXPECT_THAT(rig.Events(), ElementsAre("n1 JOINED unhealthy"));
}

TEST(StoreTest, UnreadableOrForeignSnapshotIsRebuiltFromTheLog) {
  for (const char* body : {"x'ffff'", "x'08631063'"}) {  // The second: version 99, position 99.
    Rig rig;
    rig.Send({GpuRun("n1", "F")});
    ASSERT_OK(rig.ledger->SaveSnapshot());
    rig.Sql(absl::StrCat("UPDATE snapshot SET body = ", body));
    ASSERT_OK(rig.Restart());
    EXPECT_THAT(rig.Standing(), ElementsAre("unhealthy ecc gpu0"));
  }
}

TEST(StoreTest, DamagedEntryStopsTheStartRatherThanLoseAFault) {
  for (const char* damage : {"UPDATE log SET body = x'ffff'", "DELETE FROM dictionaries",
                             "UPDATE dictionaries SET body = x''"}) {
    Rig rig;
    rig.Send({GpuRun("n1", "F")});
    rig.Sql(damage);
    EXPECT_THAT(rig.Restart().ToString(), HasSubstr("restore a backup")) << damage;
  }
}

TEST(StoreTest, DamagedFileIsRefusedUntouched) {
  Rig rig;
  rig.Send({GpuRun("n1", "F")});
  rig.Crash();
  const std::string whole = ReadFile(rig.path).value();
  for (const std::string& bytes : {std::string("Dear diary\n"), whole.substr(0, whole.size() / 2),
                                   std::string(whole).replace(4096, 4096, 4096, 'x')}) {
    EXPECT_THAT(RefusalToOpen(rig.folder.Write("vitals.db", bytes)), HasSubstr("is damaged"));
  }
}

TEST(StoreTest, NewerOrForeignDatabaseIsRefusedUntouched) {
  Rig rig;
  rig.Crash();
  rig.Sql("PRAGMA user_version = 1000");
  EXPECT_THAT(RefusalToOpen(rig.path), HasSubstr("newer vitals-collector"));
  rig.Sql("PRAGMA application_id = 0");
  EXPECT_THAT(RefusalToOpen(rig.path), HasSubstr("another program's"));
}

TEST(StoreTest, IsPrivateAndHasOneWriter) {
  const Rig rig;
  struct stat info{};
  ASSERT_EQ(stat(rig.path.c_str(), &info), 0);
  EXPECT_EQ(info.st_mode & 0777, 0600);
  EXPECT_THAT(OpenSqliteStore(rig.path).status().ToString(), HasSubstr("another collector"));
}

TEST(StoreTest, UrlNamesAFileAndNeverShowsAPassword) {
  EXPECT_EQ(SqlitePath("", "/data").value(), "/data/vitals.db");
  EXPECT_EQ(SqlitePath("sqlite:///srv/a.db", "/data").value(), "/srv/a.db");
  EXPECT_THAT(SqlitePath(":memory:", "/data").value(), testing::StartsWith("/"));
  EXPECT_THAT(SqlitePath("mysql://me:secret@db", "/data").status().ToString(),
              testing::AllOf(HasSubstr("mysql://"), testing::Not(HasSubstr("secret"))));
}

// One collector hears everything once. The other loses acknowledgements, fails commits and crashes.
TEST(ExactlyOncePropertyTest, CrashesAndResendsLeaveNoTrace) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Rig calm, stormy;
    std::map<std::string, Strings> runs;
    v1::Upstream unacknowledged;
    for (int step = 0; step < 40; ++step) {
      const std::string node = absl::StrCat("n", random() % 3);
      const v1::Upstream message =
          calm.spool.Pack({GpuRun(node, runs[node].emplace_back(RandomGpus(random)),
                                  v1::Report::CHECK, absl::FromUnixSeconds(random())),
                           GpuRun("imported", RandomGpus(random), v1::Report::IMPORT,
                                  absl::FromUnixSeconds(random()))});
      ASSERT_OK(calm.Deliver(message));
      unacknowledged.MergeFrom(message);
      if (random() % 5 == 0) {
        stormy.FailInserts("log");
        ASSERT_FALSE(stormy.Deliver(unacknowledged).ok());
        stormy.Mend();
      }
      ASSERT_OK(stormy.Deliver(unacknowledged));
      if (random() % 3 == 0) unacknowledged.Clear();
      if (random() % 8 == 0) stormy.ledger->SaveSnapshot().IgnoreError();
      if (random() % 5 == 0) {
        ASSERT_OK(stormy.Restart());
      }
      ASSERT_EQ(stormy.Standing(node), StandingAfter(runs[node]));
    }
    EXPECT_EQ(stormy.Ids().size(), 80);
    EXPECT_EQ(stormy.Ids(), calm.Ids());
    EXPECT_EQ(stormy.Events(), calm.Events());
    calm.fleet->ForEach([&](const v1::NodeState& state) {
      EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(
          state, stormy.fleet->Find(state.node()).value_or(v1::NodeState())));
    });
  }
}

}  // namespace
}  // namespace vitals
