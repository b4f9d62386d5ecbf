// Just enough of the system's SQLite, opened at first use, to read and fill MIOpen's kernel cache.
#ifndef TVM_MIOPEN_CORE_SQLITE_H_
#define TVM_MIOPEN_CORE_SQLITE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

namespace tvm_miopen {

using SqliteObject = std::unique_ptr<void, int (*)(void*)>;

class SqliteDatabase {
 public:
  // Creates the file if it is missing. Closing rolls back an open transaction.
  explicit SqliteDatabase(const std::filesystem::path& path);

  void Execute(const char* sql) const;

 private:
  friend class SqliteStatement;
  void Check(int status) const;

  std::filesystem::path path_;
  SqliteObject connection_;
};

class SqliteStatement {
 public:
  SqliteStatement(const SqliteDatabase& database, const char* sql);

  // Each fills the next parameter. Strings must outlive the statement.
  SqliteStatement& BindText(const std::string& text);
  SqliteStatement& BindBlob(const std::string& bytes);
  SqliteStatement& BindInteger(int64_t number);

  // True while there is another row.
  bool Step();
  std::string Bytes(int column) const;
  int64_t Integer(int column) const;

 private:
  const SqliteDatabase& database_;
  SqliteObject statement_;
  int bound_ = 0;
};

}  // namespace tvm_miopen

#endif  // TVM_MIOPEN_CORE_SQLITE_H_
