#pragma once

#include <string>

namespace sluice::cli {

struct KeygenSettings {
  std::string path;
  bool add = false;
};

int run(const KeygenSettings& settings);

}  // namespace sluice::cli
