// files library|mount FOLDER NAME: one client for bench/filesystem.py. For each line "OPERATION
// SECONDS" that it reads, it repeats that for so long, and prints how many it did and in what time.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

extern "C" {
#include <pvfs2.h>
}

namespace {

constexpr std::size_t kSmallBytes = 4096;
constexpr std::size_t kLargeBytes = std::size_t{4} << 20U;

// One folder, and in it one open file for data.
class Files {
 public:
  virtual ~Files() = default;
  virtual void create(std::string name) = 0;
  virtual void remove(std::string name) = 0;
  // Past every cache.
  virtual void stat() = 0;
  virtual void move(PVFS_io_type direction, std::span<char> bytes) = 0;
};

class ThroughLibrary final : public Files {
 public:
  ThroughLibrary(const std::string& folder, std::string name) {
    check(PVFS_util_init_defaults());
    check(PVFS_util_gen_credential_defaults(&credential_));
    PVFS_fs_id file_system{};
    std::array<char, PATH_MAX> inside{};
    check(PVFS_util_resolve(folder.c_str(), &file_system, inside.data(), inside.size()));
    PVFS_sysresp_lookup found{};
    std::string root = "/";
    check(PVFS_sys_lookup(file_system, root.data(), &credential_, &found, 0, nullptr));
    folder_ = found.ref;
    file_ = make(name);
  }

  void create(std::string name) override { make(name); }
  void remove(std::string name) override {
    check(PVFS_sys_remove(name.data(), folder_, &credential_, nullptr));
  }
  void stat() override {
    unsigned usual = 0;
    PVFS_sys_get_info(PVFS_SYS_ACACHE_TIMEOUT_MSECS, &usual);
    PVFS_sys_set_info(PVFS_SYS_ACACHE_TIMEOUT_MSECS, 0);
    PVFS_sysresp_getattr answer{};
    check(PVFS_sys_getattr(file_, PVFS_ATTR_SYS_ALL_NOHINT, &credential_, &answer, nullptr));
    PVFS_util_release_sys_attr(&answer.attr);
    PVFS_sys_set_info(PVFS_SYS_ACACHE_TIMEOUT_MSECS, usual);
  }
  void move(PVFS_io_type direction, std::span<char> bytes) override {
    PVFS_Request memory{};
    check(PVFS_Request_contiguous(static_cast<int>(bytes.size()), PVFS_BYTE, &memory));
    PVFS_sysresp_io answer{};
    check(PVFS_sys_io(file_, PVFS_BYTE, 0, bytes.data(), memory, &credential_, &answer, direction,
                      nullptr));
    PVFS_Request_free(&memory);
    if (answer.total_completed != std::ssize(bytes)) throw std::runtime_error{"a short transfer"};
  }

 private:
  static void check(int code) {
    if (code >= 0) return;
    std::array<char, 256> reason{};
    PVFS_strerror_r(code, reason.data(), reason.size());
    throw std::runtime_error{reason.data()};
  }

  PVFS_object_ref make(std::string& name) {
    PVFS_sys_attr attributes{};
    attributes.mask = PVFS_ATTR_SYS_ALL_SETABLE;
    attributes.owner = credential_.userid;
    attributes.group = credential_.group_array[0];
    attributes.perms = 0644;
    PVFS_sysresp_create created{};
    check(PVFS_sys_create(name.data(), folder_, attributes, &credential_, nullptr, &created,
                          nullptr, nullptr));
    return created.ref;
  }

  PVFS_credential credential_{};
  PVFS_object_ref folder_{};
  PVFS_object_ref file_{};
};

// Whoever mounts it turns the caches of attributes off for stat().
class ThroughMount final : public Files {
 public:
  ThroughMount(const std::string& folder, const std::string& name)
      : folder_{check(open(folder.c_str(), O_DIRECTORY))},
        file_{check(openat(folder_, name.c_str(), O_RDWR | O_CREAT | O_DIRECT, 0644))} {}

  void create(std::string name) override {
    close(check(openat(folder_, name.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0644)));
  }
  void remove(std::string name) override { check(unlinkat(folder_, name.c_str(), 0)); }
  void stat() override {
    struct stat answer{};
    check(fstat(file_, &answer));
  }
  void move(PVFS_io_type direction, std::span<char> bytes) override {
    const ssize_t moved = direction == PVFS_IO_READ ? pread(file_, bytes.data(), bytes.size(), 0)
                                                    : pwrite(file_, bytes.data(), bytes.size(), 0);
    if (check(moved) != std::ssize(bytes)) throw std::runtime_error{"a short transfer"};
  }

 private:
  static auto check(auto result) -> decltype(result) {
    if (result < 0) throw std::system_error{errno, std::generic_category()};
    return result;
  }

  int folder_;
  int file_;
};

void serve(Files& files, const std::string& name) {
  std::vector<char> large(kLargeBytes, 'x');
  const std::span small{large.data(), kSmallBytes};
  std::size_t made = 0;
  const auto nth = [&](std::size_t number) { return name + "-" + std::to_string(number); };
  const std::map<std::string, std::function<void()>> operations{
      {"create", [&] { files.create(nth(made++)); }},
      {"stat", [&] { files.stat(); }},
      {"small-write", [&] { files.move(PVFS_IO_WRITE, small); }},
      {"small-read", [&] { files.move(PVFS_IO_READ, small); }},
      {"remove", [&] { files.remove(nth(--made)); }},
      {"large-write", [&] { files.move(PVFS_IO_WRITE, large); }},
      {"large-read", [&] { files.move(PVFS_IO_READ, large); }}};

  files.move(PVFS_IO_WRITE, large);
  std::cout << "ready" << std::endl;
  std::string operation;
  for (double seconds = 0; std::cin >> operation >> seconds;) {
    const auto began = std::chrono::steady_clock::now();
    std::chrono::duration<double> taken{};
    std::size_t count = 0;
    // All that was made is removed, so that the folder stays as it was.
    for (; operation == "remove" ? made > 0 : taken.count() < seconds; ++count) {
      operations.at(operation)();
      taken = std::chrono::steady_clock::now() - began;
    }
    std::cout << count << ' ' << taken.count() << std::endl;
  }
}

}  // namespace

int main(int count, char** words) try {
  const std::vector<std::string> arguments{words + 1, words + count};
  std::unique_ptr<Files> files;
  if (arguments.at(0) == "mount") {
    files = std::make_unique<ThroughMount>(arguments.at(1), arguments.at(2));
  } else {
    files = std::make_unique<ThroughLibrary>(arguments.at(1), arguments.at(2));
  }
  serve(*files, arguments.at(2));
} catch (const std::exception& error) {
  std::cerr << "files: " << error.what() << '\n';
  return 1;
}
