// The files of page/, as HTTP serves them.
#pragma once

#include <absl/strings/string_view.h>

#include <optional>

#include "collector/web/http.h"

namespace vitals {

// With a policy that lets it load only this server's files, and never parse text as markup.
std::optional<HttpResponse> FindAsset(absl::string_view name);

// A 401 that needs no other file. It posts its form to the address at which it was asked for.
HttpResponse SignInPage(bool after_wrong_token);

}  // namespace vitals
