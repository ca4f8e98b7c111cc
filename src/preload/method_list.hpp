// Gives BMI's core the methods that it was built without.
//
// The core starts a method by finding its table in a list on the heap, whose length is compiled in
// and whose first entry is bmi_tcp's. It keeps the tables of running methods elsewhere. So a table
// of Sluice's need only take that first place while the core looks for it, and the core then runs
// it beside bmi_tcp like one of its own. The caller keeps other threads away from these two.
#pragma once

#include <string_view>

namespace sluice::preload {

// The address is one in BMI's core, which is about to look for the method of that scheme. The
// first call must come before any method runs, while only that list begins with bmi_tcp.
void offer_method(const void* core_address, std::string_view scheme);

// Gives bmi_tcp its place back. A table that the core has found does that by itself.
void withdraw_method();

}  // namespace sluice::preload
