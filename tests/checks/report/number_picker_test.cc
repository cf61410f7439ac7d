#include "checks/report/number_picker.h"

#include <random>

#include "tests/support/support.h"

namespace vitals {
namespace {

// Each figure stays as it is, or takes one of the forms that the codec tells apart.
v1::Report ReportOfFigures(std::mt19937& random) {
  v1::Report report;
  for (int i = 0; i < 40; ++i) {
    const double forms[] = {static_cast<double>(i), static_cast<double>(random() % 1000) / 10,
                            std::generate_canonical<double, 64>(random), 0};
    report.add_measurements()->set_value(forms[random() % 4]);
  }
  report.add_gpus()->set_pcie_replays(random() % 3);
  return report;
}

TEST(NumberPickerTest, PicksWhatUnpackingGives) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 200; ++trial) {
    const Dictionary dictionary = SplitReport::Of(ReportOfFigures(random))->MakeDictionary();
    const v1::Report marks = PlacesOf(dictionary);
    const v1::Report report = ReportOfFigures(random);
    std::vector<uint32_t> places = {PlaceOf(marks.gpus(0).pcie_replays()),
                                    PlaceOf(marks.gpus(0).power_draw_watts())};
    std::vector<uint64_t> wanted = {report.gpus(0).pcie_replays(), 0};
    for (int i = 0; i < trial % 12; ++i) {
      const int index = static_cast<int>(random() % 40);
      places.push_back(PlaceOf(marks.measurements(index).value()));
      wanted.push_back(std::bit_cast<uint64_t>(report.measurements(index).value()));
    }
    v1::PackedReport packed = SplitReport::Of(report)->Pack(dictionary, 1);
    const NumberPicker picker(dictionary, places);
    std::vector<uint64_t> bits;
    ASSERT_TRUE(picker.Pick(packed, &bits));
    EXPECT_EQ(bits, wanted);

    packed.mutable_values()->resize(2);
    EXPECT_FALSE(picker.Pick(packed, &bits));
  }
}

}  // namespace
}  // namespace vitals
