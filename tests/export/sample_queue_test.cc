#include "collector/export/sample_queue.h"

#include <google/protobuf/unknown_field_set.h>
#include <snappy.h>

#include <set>

#include "tests/export/export_rig.h"

namespace vitals::telemetry {
namespace {

using Stored = std::set<std::pair<std::string, int64_t>>;  // A node, and a time.

// A model of Prometheus: one sample that is too old or out of order undoes the whole request.
struct StrictReceiver : Receiver {
  absl::Status Post(absl::string_view body, const std::stop_token&) override {
    ++requests;
    if (is_down()) return absl::UnavailableError("down");
    std::string plain;
    google::protobuf::UnknownFieldSet request, series, label, sample;
    EXPECT_TRUE(snappy::Uncompress(body.data(), body.size(), &plain));
    EXPECT_TRUE(request.ParseFromString(plain));
    if (request.field_count() > most_samples) return absl::ResourceExhaustedError("too large");
    std::map<std::string, int64_t> after = newest;
    Stored taken;
    for (int i = 0; i < request.field_count(); ++i) {
      series.ParseFromString(request.field(i).length_delimited());
      label.ParseFromString(series.field(1).length_delimited());
      sample.ParseFromString(series.field(2).length_delimited());
      const std::string& node = label.field(1).length_delimited();
      const int64_t ms = sample.field(1).varint();
      if (ms < oldest_ms || ms <= after[node]) return absl::InvalidArgumentError("refused");
      taken.emplace(node, after[node] = ms);
    }
    newest = std::move(after);
    stored.merge(taken);
    return absl::OkStatus();
  }

  std::function<bool()> is_down = [] { return false; };
  int most_samples = 1000000;
  int64_t oldest_ms = absl::ToUnixMillis(kTestStart - absl::Hours(1));
  std::map<std::string, int64_t> newest;
  Stored stored;
  int requests = 0;
};

struct QueueRig {
  const Series* series() {
    static constexpr Family kFamily = {"x", ""};
    return pool.Get(kFamily, {}).get();
  }
  int64_t Add(const std::string& node, absl::Duration age) {
    const int64_t ms = absl::ToUnixMillis(kTestStart - age);
    queue.Add({node, series(), 1}, ms);
    ++added;
    return ms;
  }
  void FlushUntilDone() {
    for (bool done = false; !done;) {
      Tally tally;
      done = queue.Flush(kTestStart, {}, &tally).ok();
      counted += tally.sent;
      for (const auto& [reason, count] : tally.dropped) counted += count;
    }
  }

  StrictReceiver* receiver = new StrictReceiver;
  SeriesPool pool;
  SampleQueue queue{std::unique_ptr<Receiver>(receiver), {}};
  int64_t added = 0;
  int64_t counted = 0;
};

TEST(SampleQueueTest, GoodNodesLoseNothingToBadOnesAndEverySampleIsCountedOnce) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    QueueRig rig;
    rig.receiver->is_down = [&] { return random() % 50 == 0; };
    if (seed % 2 == 0) rig.receiver->most_samples = 10;
    rig.receiver->newest["n3b"] = absl::ToUnixMillis(kTestStart);  // From before a restart.
    Stored wanted;
    for (int minutes = 57; minutes > 0; minutes -= 1 + random() % 8) {
      for (int i = 0; i < 8; ++i) {
        const std::string node = absl::StrCat("n", i);
        wanted.emplace(node, rig.Add(node, absl::Minutes(minutes) + absl::Seconds(random() % 50)));
      }
      rig.Add("n3b", absl::Minutes(minutes));
      rig.Add("n0-wild", absl::Minutes(random() % 200));
      rig.Add("slow", absl::Hours(5) + absl::Minutes(minutes));
      if (random() % 4 == 0) rig.FlushUntilDone();
    }
    rig.FlushUntilDone();
    EXPECT_TRUE(std::ranges::includes(rig.receiver->stored, wanted));
    EXPECT_EQ(rig.counted, rig.added);
  }
}

TEST(SampleQueueTest, AFleetsBacklogThatIsTooOldCostsFewRequests) {
  QueueRig rig;
  for (int i = 0; i < 4000; ++i)
    rig.Add(absl::StrCat("n", i), absl::Hours(2) + absl::Milliseconds(i));
  const int64_t fresh = rig.Add("n7", absl::Seconds(1));
  Tally tally;
  EXPECT_OK(rig.queue.Flush(kTestStart, {}, &tally));
  EXPECT_THAT(rig.receiver->stored, ElementsAre(Pair("n7", fresh)));
  EXPECT_THAT(tally.dropped, ElementsAre(Pair(kTooOld, 4000)));
  EXPECT_LT(rig.receiver->requests, 40);
}

TEST(SampleQueueTest, ForgetsTimesFromAClockThatHasBeenSetBack) {
  QueueRig rig;
  Tally tally;
  rig.Add("n1", -absl::Minutes(30));
  EXPECT_OK(rig.queue.Flush(kTestStart + absl::Minutes(30), {}, &tally));
  rig.receiver->newest.clear();  // As one that drops what is ahead of its own clock.
  rig.Add("n1", absl::Seconds(2));
  EXPECT_OK(rig.queue.Flush(kTestStart, {}, &tally));
  const int64_t ms = rig.Add("n1", absl::Seconds(1));
  EXPECT_EQ(rig.queue.NewestMs({"n1", rig.series()}), ms);
}

// Opening one contacts nothing.
TEST(ReceiverTest, RefusesSettingsThatWouldExposeASecretOrBreakTheProtocol) {
  const TempFolder folder;
  const std::string token = absl::StrCat("token_file: '", folder.Write("token", "hush"), "'");
  const auto open = [](const std::string& url, const std::string& http) {
    return std::string(Receiver::Open({.url = url,
                                       .http = Proto<v1::HttpConfig>(http),
                                       .headers = {"Content-Type: text/plain"}})
                           .status()
                           .message());
  };
  EXPECT_THAT(open("http://receiver.invalid", token), HasSubstr("in the clear"));
  EXPECT_THAT(open("http://127.0.0.1.invalid", token), HasSubstr("in the clear"));
  EXPECT_THAT(open("http://receiver.invalid", "token_file: '/absent'"), HasSubstr("in the clear"));
  EXPECT_EQ(open("http://receiver.invalid", token + "allow_cleartext: true"), "");
  EXPECT_EQ(open("http://[::1]", token), "");
  const std::string url = "https://receiver.invalid";
  EXPECT_EQ(open(url, token), "");
  EXPECT_THAT(open("https://me:hush@receiver.invalid", ""),
              ::testing::AllOf(HasSubstr("password_file"), Not(HasSubstr("hush"))));
  EXPECT_THAT(open("file:///absent", ""), HasSubstr("want a URL"));
  EXPECT_THAT(open(url, "headers { key: 'content-type' value: 'x' }"), HasSubstr("cannot be set"));
  EXPECT_THAT(open(url, "headers { key: 'A' value: 'x\\r\\nB: y' }"), HasSubstr("plain text"));
  folder.Write("token", "");  // Whatever writes it has failed, which must not stop the collector.
  EXPECT_EQ(open(url, token), "");
  folder.Write("token", "{\n  \"accessToken\": \"hush\"\n}\n");
  EXPECT_THAT(open(url, token), ::testing::AllOf(HasSubstr("one line"), Not(HasSubstr("hush"))));
}

}  // namespace
}  // namespace vitals::telemetry
