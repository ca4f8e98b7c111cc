// Gives BMI's core the methods that it was built without.
//
// The core starts a method by finding its table in a list on the heap, whose length is compiled in.
// It keeps the tables of running methods elsewhere. So a table of Sluice's need only take the first
// place, usually bmi_tcp's, while the core looks for it. The core then runs it beside the others
// like one of its own. The caller keeps other threads away from these two functions.
#pragma once

#include <string_view>

namespace sluice::preload {

// The address is one in BMI's core, which is about to look for the method of that scheme. The first
// call must come before any method runs, while only one list holds the first table.
void offer_method(const void* core_address, std::string_view scheme);

// Gives the first table its place back. One of Sluice's does that by itself once it is found.
void withdraw_method();

}  // namespace sluice::preload
