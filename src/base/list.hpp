// Intrusive lists: linking allocates nothing, and an element leaves its list when it dies.
#pragma once

#include <boost/intrusive/list.hpp>

namespace sluice {

using ListHook =
    boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <typename T, ListHook T::* Hook>
struct List : boost::intrusive::list<T, boost::intrusive::member_hook<T, ListHook, Hook>,
                                     boost::intrusive::constant_time_size<false>> {
  // Boost's also allows for a head that was never initialised, at twice the cost.
  [[nodiscard]] bool empty() const { return this->begin() == this->end(); }
};

template <typename AnyList>
auto& take_front(AnyList& list) {
  auto& front = list.front();
  list.pop_front();
  return front;
}

}  // namespace sluice
