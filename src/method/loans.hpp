// Memory that the program has lent to Sluice. A loan outlasts the methods, which start when they
// are first needed.
#pragma once

#include "memory/heap.hpp"

namespace sluice::method {

// All of these need the lifecycle mutex.

// False, with nothing changed, if it is empty or overlaps another.
bool add_loan(memory::Span loan);
// False if no loan starts there.
bool end_loan(const std::byte* start) noexcept;
// For a method that is starting.
void tell_loans_to(memory::Heap& heap);

}  // namespace sluice::method
