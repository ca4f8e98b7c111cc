#pragma once

#include <sstream>
#include <string>
#include <vector>

namespace sluice::test {

// "02 00 ff" as bytes.
inline std::vector<std::byte> hex(const std::string& written) {
  std::istringstream digits{written};
  std::vector<std::byte> bytes;
  for (unsigned value = 0; digits >> std::hex >> value;)
    bytes.push_back(static_cast<std::byte>(value));
  return bytes;
}

}  // namespace sluice::test
