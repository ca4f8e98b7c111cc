#include "cli/keygen.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <utility>

#include "base/descriptor.hpp"
#include "base/keys.hpp"
#include "cli/failure.hpp"

namespace sluice::cli {
namespace {

template <typename T>
T or_throw(Result<T> result) {
  if (!result) throw Failure(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

std::string draw_key_line() {
  std::array<std::uint8_t, 32> bytes{};
  or_throw(draw_random(bytes));
  return text("{:02x}", fmt::join(bytes, ""));
}

Descriptor open_key_file(const KeygenSettings& settings) {
  const std::string& path = settings.path;
  if (settings.add && or_throw(read_key_file(path)).size() == kMostKeys) {
    throw Failure(path + " holds two keys already; first delete the older one, which stands first");
  }
  const int how = settings.add ? O_APPEND : O_CREAT | O_EXCL;
  Descriptor file{open(path.c_str(), O_WRONLY | O_CLOEXEC | how, S_IRUSR | S_IWUSR)};
  if (!file && errno == EEXIST) {
    throw Failure(path + " exists, and is left as it is; --add gives it a second key");
  }
  if (!file) throw_errno("cannot write " + path);
  return file;
}

}  // namespace

int run(const KeygenSettings& settings) {
  if (settings.path == "-") throw UsageError("name a file: a key is never printed");
  const std::string line = draw_key_line();
  const std::string fingerprint = to_string(or_throw(Key::parse(line)).fingerprint());
  const Descriptor file = open_key_file(settings);
  const off_t size_before = lseek(file.number(), 0, SEEK_END);
  // The file's last line may lack its end.
  const std::string entry = text("{}{} # {}\n", settings.add ? "\n" : "", line, fingerprint);
  errno = ENOSPC;
  if (std::cmp_not_equal(write(file.number(), entry.data(), entry.size()), entry.size()) ||
      fsync(file.number()) != 0) {
    const int error_number = errno;
    // Part of a line could pass for a key.
    const int undone =
        settings.add ? ftruncate(file.number(), size_before) : unlink(settings.path.c_str());
    errno = error_number;
    throw_errno(text("cannot write {}{}", settings.path, undone == 0 ? "" : ", which is damaged"));
  }
  std::fputs(text("{} now holds the key {}. Copy it to every node, with its permissions.\n",
                  settings.path, fingerprint)
                 .c_str(),
             stdout);
  return kExitSuccess;
}

}  // namespace sluice::cli
