#include <absl/strings/str_cat.h>
#include <curl/curl.h>
#include <google/protobuf/unknown_field_set.h>
#include <snappy.h>

#include <bit>
#include <cstdlib>
#include <vector>

#include "common/program.h"
#include "tests/rigs/load/senders.h"

namespace vitals {
namespace {

using google::protobuf::UnknownFieldSet;

void AddLabel(const std::string& name, const std::string& value, UnknownFieldSet* series) {
  UnknownFieldSet label;
  label.AddLengthDelimited(1, name);
  label.AddLengthDelimited(2, value);
  label.SerializeToString(series->AddLengthDelimited(1));
}

class RemoteWriter : public LoadSender {
 public:
  explicit RemoteWriter(const std::string& url) {
    static curl_slist* const headers = [] {
      curl_slist* list = nullptr;
      for (const char* header : {"Content-Encoding: snappy", "Content-Type: application/x-protobuf",
                                 "X-Prometheus-Remote-Write-Version: 0.1.0", "Expect:"}) {
        list = curl_slist_append(list, header);
      }
      return list;
    }();
    curl_easy_setopt(curl_.get(), CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl_.get(), CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl_.get(), CURLOPT_PROXY, "");
    curl_easy_setopt(curl_.get(), CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl_.get(), CURLOPT_NOSIGNAL, 1L);
  }

  void Queue(const Readings& readings, absl::Time time) override {
    queued_.emplace_back(readings, time);
  }

  // Each series is named once and holds all its samples, which is the cheapest form to receive.
  void Send() override {
    UnknownFieldSet request;
    for (int gpu = 0; gpu < Readings::kGpus; ++gpu) {
      for (int field = 0; field < Readings::kFields; ++field) {
        Series(gpu, field).SerializeToString(request.AddLengthDelimited(1));
      }
    }
    queued_.clear();
    std::string plain, body;
    request.SerializeToString(&plain);
    snappy::Compress(plain.data(), plain.size(), &body);
    curl_easy_setopt(curl_.get(), CURLOPT_POSTFIELDS, body.data());
    curl_easy_setopt(curl_.get(), CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t(body.size()));
    if (const CURLcode code = curl_easy_perform(curl_.get()); code != CURLE_OK) {
      Log("remote write: ", curl_easy_strerror(code));
      std::_Exit(kExitUnknown);
    }
  }

  bool Acknowledged() override { return true; }

 private:
  const UnknownFieldSet& Series(int gpu, int field) {
    series_.Clear();
    AddLabel("__name__", absl::StrCat("gpu_", Readings::Name(field)), &series_);
    AddLabel("gpu", absl::StrCat(gpu), &series_);
    AddLabel("node", queued_.front().first.node(), &series_);
    for (const auto& [readings, time] : queued_) {
      UnknownFieldSet sample;
      sample.AddFixed64(1, std::bit_cast<uint64_t>(readings.value(gpu, field)));
      sample.AddVarint(2, absl::ToUnixMillis(time));
      sample.SerializeToString(series_.AddLengthDelimited(2));
    }
    return series_;
  }

  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(),
                                                                  curl_easy_cleanup};
  std::vector<std::pair<Readings, absl::Time>> queued_;
  UnknownFieldSet series_;
};

}  // namespace

std::unique_ptr<LoadSender> MakeRemoteWriter(const std::string& url) {
  return std::make_unique<RemoteWriter>(url);
}

}  // namespace vitals
