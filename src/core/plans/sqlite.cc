#include "core/plans/sqlite.h"

#include <dlfcn.h>

#include "core/support/messages.h"

namespace tvm_miopen {
namespace {

constexpr int kSqliteOk = 0, kSqliteRow = 100, kSqliteDone = 101;
constexpr int kWaitForOtherProcessesMs = 60000;

template <typename Signature>
Signature* SqliteFunction(const char* name) {
  static void* const library = dlopen("libsqlite3.so.0", RTLD_NOW | RTLD_LOCAL);
  void* function = library ? dlsym(library, name) : nullptr;
  if (!function) Fail("libsqlite3.so.0 could not be loaded. Install SQLite 3 (libsqlite3-0).");
  return reinterpret_cast<Signature*>(function);
}

// The arguments must have exactly the types that sqlite3.h gives them, with void* for its objects.
template <typename Result = int, typename... Arguments>
Result CallSqlite(const char* name, Arguments... arguments) {
  return SqliteFunction<Result(Arguments...)>(name)(arguments...);
}

}  // namespace

SqliteDatabase::SqliteDatabase(const std::filesystem::path& path)
    : path_(path), connection_(nullptr, SqliteFunction<int(void*)>("sqlite3_close")) {
  void* connection = nullptr;
  const int status = CallSqlite("sqlite3_open", path.c_str(), &connection);
  connection_.reset(connection);
  Check(status);
  Check(CallSqlite("sqlite3_busy_timeout", connection, kWaitForOtherProcessesMs));
}

void SqliteDatabase::Execute(const char* sql) const { SqliteStatement(*this, sql).Step(); }

void SqliteDatabase::Check(int status) const {
  if (status == kSqliteOk || status == kSqliteRow || status == kSqliteDone) return;
  Fail("Cannot use ", path_.string(), ": ",
       CallSqlite<const char*>("sqlite3_errmsg", connection_.get()), ".");
}

SqliteStatement::SqliteStatement(const SqliteDatabase& database, const char* sql)
    : database_(database), statement_(nullptr, SqliteFunction<int(void*)>("sqlite3_finalize")) {
  void* statement = nullptr;
  database.Check(
      CallSqlite("sqlite3_prepare_v2", database.connection_.get(), sql, -1, &statement, nullptr));
  statement_.reset(statement);
}

SqliteStatement& SqliteStatement::BindText(const std::string& text) {
  database_.Check(CallSqlite("sqlite3_bind_text", statement_.get(), ++bound_, text.data(),
                             static_cast<int>(text.size()), nullptr));
  return *this;
}

SqliteStatement& SqliteStatement::BindBlob(const std::string& bytes) {
  database_.Check(CallSqlite("sqlite3_bind_blob", statement_.get(), ++bound_, bytes.data(),
                             static_cast<int>(bytes.size()), nullptr));
  return *this;
}

SqliteStatement& SqliteStatement::BindInteger(int64_t number) {
  database_.Check(CallSqlite("sqlite3_bind_int64", statement_.get(), ++bound_, number));
  return *this;
}

bool SqliteStatement::Step() {
  const int status = CallSqlite("sqlite3_step", statement_.get());
  database_.Check(status);
  return status == kSqliteRow;
}

std::string SqliteStatement::Bytes(int column) const {
  const auto* data = CallSqlite<const char*>("sqlite3_column_blob", statement_.get(), column);
  const int size = CallSqlite("sqlite3_column_bytes", statement_.get(), column);
  return data ? std::string(data, size) : std::string();
}

int64_t SqliteStatement::Integer(int column) const {
  return CallSqlite<int64_t>("sqlite3_column_int64", statement_.get(), column);
}

}  // namespace tvm_miopen
