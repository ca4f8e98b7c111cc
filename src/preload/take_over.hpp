#pragma once

namespace sluice::preload {

// Overwrites the stock tables that the host has. Only the first call does anything.
void take_over(const char* program);

}  // namespace sluice::preload
