#include "collector/cli/definitions.h"

namespace vitals {

void DefineOutliers(CLI::App& /*app*/, CliFlags* /*flags*/) {}

}  // namespace vitals
