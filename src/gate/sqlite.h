// The little of SQLite that the history needs. The library is loaded on first use, to keep it out of every
// other command's start-up. Failures throw Unavailable, or InputError for a file that is no database.
#pragma once

#include <functional>
#include <initializer_list>

#include "base/files.h"
#include "base/node.h"

struct sqlite3;

namespace servefit::gate {

class Database {
 public:
  /// Creates the file if need be. Every call waits up to a minute for another writer.
  explicit Database(fs::path file);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  /// Runs one statement with a value for each `?`, and returns its rows.
  std::vector<std::vector<Node>> query(const char* sql, std::initializer_list<Node> values = {});
  /// All of `work` is written, or none.
  void transaction(const std::function<void()>& work);

 private:
  [[noreturn]] void fail(int code) const;

  fs::path file_;
  sqlite3* handle_ = nullptr;
};

}  // namespace servefit::gate
