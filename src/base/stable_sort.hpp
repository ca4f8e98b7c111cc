#pragma once

#include <boost/sort/insert_sort/insert_sort.hpp>

namespace sluice {

// For short lists. The standard one of GCC 12 uses a function that Clang rejects as deprecated.
void stable_sort_by(auto& list, auto key) {
  boost::sort::insert_sort(list.begin(), list.end(), [&](const auto& one, const auto& other) {
    return key(one) < key(other);
  });
}

}  // namespace sluice
