#include "base/keys.hpp"

#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/descriptor.hpp"

namespace sluice {
namespace {

constexpr std::size_t kLargestKeyFile = 16 * kKiB;
constexpr std::string_view kMakeOne = "make a key with `sluice keygen`";

const unsigned char* as_sodium(const void* bytes) {
  return static_cast<const unsigned char*>(bytes);
}

// Lines end in LF, CR LF or CR.
std::string_view take_line(std::string_view& rest) {
  const std::size_t end = rest.find_first_of("\r\n");
  const char ending = end == std::string_view::npos ? '\n' : rest[end];
  const std::string_view line = take_until(rest, ending);
  if (ending == '\r' && rest.starts_with('\n')) rest.remove_prefix(1);
  return line;
}

std::string_view without_comment(std::string_view line) {
  if (line.starts_with('#')) return {};
  return trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

Result<std::string> read_private_file(const std::string& path) {
  // Opening a pipe would otherwise wait for its writer.
  const auto file = Descriptor::from_call(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK),
                                          "cannot open it");
  if (!file) return forward_failure(file);
  struct stat facts{};
  if (fstat(file->number(), &facts) != 0) return system_failure(errno, "cannot read it");
  if (!S_ISREG(facts.st_mode)) return failure(Errc::invalid_argument, "it is not a plain file");
  if ((facts.st_mode & (S_IROTH | S_IWOTH)) != 0) {
    return failure(Errc::invalid_argument, "every user may {} it; run chmod o-rw on it",
                   (facts.st_mode & S_IROTH) != 0 ? "read" : "write");
  }
  std::string contents(kLargestKeyFile, '\0');
  const ssize_t count = TEMP_FAILURE_RETRY(read(file->number(), contents.data(), contents.size()));
  if (count < 0) return system_failure(errno, "cannot read it");
  if (std::cmp_equal(count, kLargestKeyFile)) {
    return failure(Errc::invalid_argument, "it is too large for a key file; {}", kMakeOne);
  }
  contents.resize(static_cast<std::size_t>(count));
  return contents;
}

}  // namespace

std::string to_string(Fingerprint fingerprint) {
  return text("{:08x}", static_cast<std::uint32_t>(fingerprint));
}

Result<Key> Key::parse(std::string_view line) {
  if (!std::ranges::all_of(line, [](char c) { return c > ' ' && c <= '~'; })) {
    return failure(Errc::invalid_argument, "is not one word of plain text");
  }
  if (line.size() < kShortestLine) {
    return failure(Errc::invalid_argument, "is too short: a key has at least {} characters",
                   kShortestLine);
  }
  if (sodium_init() < 0) return failure(Errc::io, "cannot be used, as libsodium does not start");
  Key key;
  crypto_hash_sha256(key.secret_.data(), as_sodium(line.data()), line.size());
  return key;
}

Signature Key::sign(std::span<const std::byte> message) const {
  std::array<std::uint8_t, crypto_auth_hmacsha256_BYTES> whole{};
  crypto_auth_hmacsha256(whole.data(), as_sodium(message.data()), message.size(), secret_.data());
  Signature signature{};
  std::copy_n(whole.begin(), signature.size(), signature.begin());
  return signature;
}

bool Key::has_signed(std::span<const std::byte> message, const Signature& claim) const {
  return crypto_verify_16(sign(message).data(), claim.data()) == 0;
}

Fingerprint Key::fingerprint() const {
  constexpr std::string_view kLabel = "sluice fingerprint";
  const Signature signature = sign(std::as_bytes(std::span{kLabel}));
  std::uint32_t front = 0;
  for (const std::uint8_t byte : std::span{signature}.first<4>()) front = front << 8U | byte;
  return Fingerprint{front};
}

Result<Keys> parse_keys(std::string_view contents) {
  constexpr std::string_view kByteOrderMark = "\ufeff";
  if (contents.starts_with(kByteOrderMark)) contents.remove_prefix(kByteOrderMark.size());
  Keys keys;
  for (unsigned number = 1; !contents.empty(); ++number) {
    const std::string_view line = without_comment(take_line(contents));
    if (line.empty()) continue;
    const Result<Key> key = Key::parse(line);
    if (!key) {
      return failure(key.error().code, "line {} {}; {}", number, key.error().message, kMakeOne);
    }
    if (std::ranges::count(keys, *key) == 0) keys.push_back(*key);
  }
  if (keys.empty()) return failure(Errc::invalid_argument, "it holds no key; {}", kMakeOne);
  if (keys.size() > kMostKeys) {
    return failure(Errc::invalid_argument, "it holds {} keys; keep at most {}", keys.size(),
                   kMostKeys);
  }
  return keys;
}

Result<Keys> read_key_file(const std::string& path) {
  Result<Keys> keys = read_private_file(path).and_then(parse_keys);
  if (keys) return keys;
  return failure(keys.error().code, "the key file {}: {}", printable(path), keys.error().message);
}

Status draw_random(std::span<std::uint8_t> bytes) {
  if (getentropy(bytes.data(), bytes.size()) == 0) return {};
  return system_failure(errno, "cannot draw random bytes");
}

}  // namespace sluice
