#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace sluice::test {

// A key for each letter.
inline std::string key_lines(std::string_view letters) {
  std::string lines;
  for (const char letter : letters) lines += std::string(32, letter) + '\n';
  return lines;
}

class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view contents, mode_t mode = 0600) {
    close(mkstemp(path_.data()));
    std::ofstream{path_} << contents;
    chmod(path_.c_str(), mode);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(path_.c_str()); }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "sluice-test-XXXXXX";
};

}  // namespace sluice::test
