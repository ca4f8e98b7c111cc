#include "method/loans.hpp"

#include <algorithm>
#include <vector>

#include "method/process.hpp"

namespace sluice::method {
namespace {

// Never destroyed, since a loan may end in an exit handler.
std::vector<memory::Span>& loans() {
  static union Lasting {
    Lasting() : all{} {}
    ~Lasting() {}  // NOLINT(modernize-use-equals-default): that would delete it.
    std::vector<memory::Span> all;
  } lasting;
  return lasting.all;
}

std::uintptr_t end_of(memory::Span span) { return memory::address_of(span) + span.size(); }

}  // namespace

bool add_loan(memory::Span loan) {
  const auto overlaps = [&](memory::Span other) {
    return memory::address_of(loan) < end_of(other) && memory::address_of(other) < end_of(loan);
  };
  if (end_of(loan) <= memory::address_of(loan) || std::ranges::any_of(loans(), overlaps))
    return false;
  loans().push_back(loan);
  const Status told = attempt([&] {
    for_each_instance([&](Instance& instance) { instance.engine().heap().borrow(loan); });
  });
  if (!told) end_loan(loan.data());
  return told.has_value();
}

bool end_loan(const std::byte* start) noexcept {
  for_each_instance([&](Instance& instance) { instance.engine().heap().give_back(start); });
  return std::erase_if(loans(), [&](memory::Span each) { return each.data() == start; }) > 0;
}

void tell_loans_to(memory::Heap& heap) {
  for (const memory::Span loan : loans()) heap.borrow(loan);
}

}  // namespace sluice::method
