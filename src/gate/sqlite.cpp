#include "gate/sqlite.h"

#include <sqlite3.h>

#include <cmath>
#include <memory>

#include "base/error.h"
#include "base/late_library.h"
#include "base/text.h"

namespace servefit::gate {
namespace {

struct SqliteLibrary {
  LateLibrary library{{"libsqlite3.so.0", "libsqlite3.so"}, "SQLite (libsqlite3-0)"};
#define SERVEFIT_SQLITE_CALL(name) \
  decltype(sqlite3_##name)* const name = SERVEFIT_LATE(library, sqlite3_##name)
  SERVEFIT_SQLITE_CALL(open);
  SERVEFIT_SQLITE_CALL(close);
  SERVEFIT_SQLITE_CALL(busy_timeout);
  SERVEFIT_SQLITE_CALL(get_autocommit);
  SERVEFIT_SQLITE_CALL(errstr);
  SERVEFIT_SQLITE_CALL(prepare_v2);
  SERVEFIT_SQLITE_CALL(finalize);
  SERVEFIT_SQLITE_CALL(step);
  SERVEFIT_SQLITE_CALL(bind_double);
  SERVEFIT_SQLITE_CALL(bind_text);
  SERVEFIT_SQLITE_CALL(column_count);
  SERVEFIT_SQLITE_CALL(column_type);
  SERVEFIT_SQLITE_CALL(column_double);
  SERVEFIT_SQLITE_CALL(column_text);
#undef SERVEFIT_SQLITE_CALL
};

const SqliteLibrary& sqlite() {
  static const SqliteLibrary loaded;
  return loaded;
}

Node column_value(sqlite3_stmt* statement, int column) {
  const int type = sqlite().column_type(statement, column);
  if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) return sqlite().column_double(statement, column);
  const auto* text = reinterpret_cast<const char*>(sqlite().column_text(statement, column));
  return text != nullptr ? Node(text) : Node();
}

}  // namespace

Database::Database(fs::path file) : file_(std::move(file)) {
  std::error_code ignored;
  fs::create_directories(file_.parent_path(), ignored);
  if (const int code = sqlite().open(fs::absolute(file_).c_str(), &handle_); code != SQLITE_OK) {
    sqlite().close(handle_);
    fail(code);
  }
  sqlite().busy_timeout(handle_, 60'000);
}

Database::~Database() { sqlite().close(handle_); }

void Database::fail(int code) const {
  const std::string message = file_.string() + ": " + sqlite().errstr(code);
  if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT)
    throw InputError(message + "; name another history file");
  throw Unavailable(message + "; the history is unchanged");
}

std::vector<std::vector<Node>> Database::query(const char* sql, std::initializer_list<Node> values) {
  sqlite3_stmt* statement = nullptr;
  if (const int code = sqlite().prepare_v2(handle_, sql, -1, &statement, nullptr); code != SQLITE_OK)
    fail(code);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite().finalize);
  int place = 0;
  for (const Node& value : values) {
    ++place;
    // NOLINTNEXTLINE(*-int-to-ptr): SQLite's own constant
    if (value.is(Node::Kind::text))
      sqlite().bind_text(statement, place, value.text().c_str(), -1, SQLITE_TRANSIENT);
    if (value.is(Node::Kind::number))
      sqlite().bind_double(statement, place, to_number(value.text()).value_or(NAN));
  }
  std::vector<std::vector<Node>> rows;
  for (int code = sqlite().step(statement); code != SQLITE_DONE; code = sqlite().step(statement)) {
    if (code != SQLITE_ROW) fail(code);
    std::vector<Node>& row = rows.emplace_back();
    for (int column = 0; column < sqlite().column_count(statement); ++column)
      row.push_back(column_value(statement, column));
  }
  return rows;
}

void Database::transaction(const std::function<void()>& work) {
  query("BEGIN IMMEDIATE");
  try {
    work();
    query("COMMIT");
  } catch (...) {
    if (sqlite().get_autocommit(handle_) == 0) query("ROLLBACK");  // some failures roll back by themselves
    throw;
  }
}

}  // namespace servefit::gate
