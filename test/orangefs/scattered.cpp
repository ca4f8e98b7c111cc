// Moves a file between OrangeFS and memory that lies in pieces, as MPI-IO does for a strided array.
//
//   scattered write LOCAL REMOTE PIECE_BYTES           creates REMOTE with the bytes of LOCAL
//   scattered read  LOCAL REMOTE PIECE_BYTES AT_ONCE   reads REMOTE many times, expecting the same
#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

extern "C" {
#include <pvfs2.h>
}

namespace {

constexpr std::size_t kGapBytes = 104;
constexpr char kGapFill = '\x5a';
constexpr int kReadRounds = 4;

void check(int code, const std::string& action) {
  if (code >= 0) return;
  std::array<char, 256> reason{};
  PVFS_strerror_r(code, reason.data(), reason.size());
  throw std::runtime_error{"cannot " + action + ": " + reason.data()};
}

// The pieces of `content`, each followed by a gap.
std::string scatter(const std::string& content, std::size_t piece_bytes) {
  std::string memory;
  for (std::size_t offset = 0; offset < content.size(); offset += piece_bytes) {
    memory.append(content, offset, piece_bytes).append(kGapBytes, kGapFill);
  }
  return memory;
}

// Says where the first wrong piece belongs, which tells swapped messages from damaged ones.
void expect_same(const std::string& memory, const std::string& expected, std::size_t piece_bytes) {
  if (memory == expected) return;
  const std::size_t stride = piece_bytes + kGapBytes;
  const auto wrong = std::ranges::mismatch(memory, expected).in1 - memory.begin();
  const std::size_t piece = static_cast<std::size_t>(wrong) / stride;
  const std::size_t origin = expected.find(memory.substr(piece * stride, piece_bytes));
  throw std::runtime_error{
      "piece " + std::to_string(piece) + " of a read holds " +
      (origin == std::string::npos ? "foreign bytes" : "piece " + std::to_string(origin / stride))};
}

class StridedFile {
 public:
  StridedFile(const char* path, bool create, std::size_t bytes, std::size_t piece_bytes)
      : bytes_{static_cast<PVFS_size>(bytes)} {
    check(PVFS_util_gen_credential_defaults(&credential_), "get a credential");
    PVFS_fs_id file_system{};
    std::array<char, PATH_MAX> inside{};
    check(PVFS_util_resolve(path, &file_system, inside.data(), inside.size()), "resolve the path");
    file_ = create ? create_in_root(file_system, &inside[1]) : look_up(file_system, inside.data());
    check(
        PVFS_Request_hvector(static_cast<int>(bytes / piece_bytes), static_cast<int>(piece_bytes),
                             static_cast<PVFS_size>(piece_bytes + kGapBytes), PVFS_BYTE, &pieces_),
        "describe the pieces");
  }

  // Transfers the whole file to or from each of `memories`, all at once.
  void transfer(PVFS_io_type direction, std::vector<std::string>& memories) {
    const std::string action = direction == PVFS_IO_READ ? "read" : "write";
    std::vector<PVFS_sysresp_io> responses(memories.size());
    std::vector<PVFS_sys_op_id> pending(memories.size());
    for (std::size_t i = 0; i < memories.size(); ++i) {
      check(PVFS_isys_io(file_, PVFS_BYTE, 0, memories[i].data(), pieces_, &credential_,
                         &responses[i], direction, &pending[i], nullptr, nullptr),
            action);
    }
    for (const PVFS_sys_op_id id : pending) finish(id, action);
    for (const PVFS_sysresp_io& response : responses) {
      if (response.total_completed != bytes_) throw std::runtime_error{"a short " + action};
    }
  }

 private:
  static void finish(PVFS_sys_op_id id, const std::string& action) {
    int outcome = 0;
    check(PVFS_sys_wait(id, "io", &outcome), action);
    check(outcome, action);
  }

  PVFS_object_ref look_up(PVFS_fs_id file_system, std::string path) {
    PVFS_sysresp_lookup found{};
    check(PVFS_sys_lookup(file_system, path.data(), &credential_, &found, PVFS2_LOOKUP_LINK_FOLLOW,
                          nullptr),
          "look up " + path);
    return found.ref;
  }

  PVFS_object_ref create_in_root(PVFS_fs_id file_system, char* name) {
    PVFS_sys_attr attributes{};
    attributes.mask = PVFS_ATTR_SYS_ALL_SETABLE;
    attributes.owner = credential_.userid;
    attributes.group = credential_.group_array[0];
    attributes.perms = 0644;
    PVFS_sysresp_create created{};
    check(PVFS_sys_create(name, look_up(file_system, "/"), attributes, &credential_, nullptr,
                          &created, nullptr, nullptr),
          "create the file");
    return created.ref;
  }

  PVFS_size bytes_;
  PVFS_credential credential_{};
  PVFS_object_ref file_{};
  PVFS_Request pieces_{};
};

void run(const std::vector<std::string>& arguments) {
  const bool writes = arguments.at(0) == "write";
  std::ifstream local{arguments.at(1), std::ios::binary};
  const std::string content{std::istreambuf_iterator<char>{local}, {}};
  const std::size_t piece_bytes = std::stoul(arguments.at(3));
  const std::string scattered = scatter(content, piece_bytes);

  StridedFile file{arguments.at(2).c_str(), writes, content.size(), piece_bytes};
  if (writes) {
    std::vector memories{scattered};
    file.transfer(PVFS_IO_WRITE, memories);
    return;
  }
  for (int round = 0; round < kReadRounds; ++round) {
    std::vector memories(std::stoul(arguments.at(4)), std::string(scattered.size(), kGapFill));
    file.transfer(PVFS_IO_READ, memories);
    for (const std::string& memory : memories) expect_same(memory, scattered, piece_bytes);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  check(PVFS_util_init_defaults(), "start OrangeFS's client");
  run({argv + 1, argv + argc});
  return PVFS_sys_finalize() == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "scattered: %s\n", error.what());
  return 1;
}
