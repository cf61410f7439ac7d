// Removing old entries from the SQLite store, with the dictionaries that only they used.
#pragma once

#include <SQLiteCpp/Database.h>

#include "collector/store/store.h"

namespace vitals {

// Sums up the uses and times of the newest entries, many at a time so that appending one need not.
// It comes before any pruning.
void CloseSpan(SQLite::Database& database);

// One step, within the caller's transaction. Throws as SQLiteCpp does.
Swept PruneSqlite(SQLite::Database& database, const Sweep& sweep);

}  // namespace vitals
