#include "collector/web/http.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include <random>

#include "common/files.h"

namespace vitals {
namespace {

TEST(QueryTest, AnyBytesComeBackAndNoneCanEndAHeader) {
  std::mt19937 random(1);
  const auto text = [&] {
    std::string bytes(random() % 12, 0);
    for (char& byte : bytes) byte = random() % 2 ? "%&=+ \r\n#"[random() % 8] : random();
    return bytes;
  };
  for (int trial = 0; trial < 500; ++trial) {
    const HttpFields fields = {{text(), text()}, {text(), text()}};
    const std::string encoded = EncodeQuery(fields);
    EXPECT_THAT(encoded, ::testing::MatchesRegex("[-A-Za-z0-9._,%&=]*"));
    EXPECT_EQ(DecodeQuery(encoded), fields);
  }
}

TEST(QueryTest, ReadsFormsAsBrowsersAndPeopleWriteThem) {
  EXPECT_EQ(DecodeQuery("a=x+y%2B&&b&c=1=2&d=100%"),
            (HttpFields{{"a", "x y+"}, {"b", ""}, {"c", "1=2"}, {"d", "100%"}}));
}

struct Client {
  Client() {
    int ends[2] = {};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    served = Fd(ends[0]);
    own = Fd(ends[1]);
  }
  bool hung_up() const {
    char byte = 0;
    return recv(own.get(), &byte, 1, 0) == 0;
  }

  Fd served, own;
};

TEST(ConnectionsTest, StrangersDisplaceOnlyTheOldestStranger) {
  Connections connections;
  const Client scraper, gone;
  connections.Add(scraper.served.get());
  connections.Use(scraper.served.get(), Connections::kTrusted);
  connections.Add(gone.served.get());
  connections.Remove(gone.served.get());
  const std::vector<Client> strangers(Connections::kMost[Connections::kStranger] + 1);
  for (const Client& stranger : strangers) connections.Add(stranger.served.get());
  EXPECT_FALSE(scraper.hung_up());
  EXPECT_FALSE(gone.hung_up());
  EXPECT_TRUE(strangers[0].hung_up());
  EXPECT_FALSE(strangers[1].hung_up());
}

TEST(ConnectionsTest, TheClientThatAskedLongestAgoMakesRoomAndOnlyForItsOwnKind) {
  for (const auto& [kind, other] : {std::pair(Connections::kTrusted, Connections::kDownload),
                                    std::pair(Connections::kDownload, Connections::kTrusted)}) {
    Connections connections;
    const Client bystander;
    connections.Add(bystander.served.get());
    connections.Use(bystander.served.get(), other);
    const std::vector<Client> clients(Connections::kMost[kind] + 1);
    for (const Client& client : clients) {
      connections.Add(client.served.get());
      connections.Use(client.served.get(), kind);
      connections.Use(clients[0].served.get(), kind);
    }
    EXPECT_FALSE(bystander.hung_up());
    EXPECT_FALSE(clients[0].hung_up());
    EXPECT_TRUE(clients[1].hung_up());
  }
}

}  // namespace
}  // namespace vitals
