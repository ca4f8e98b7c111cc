#pragma once

namespace sluice::verbs {

// For a forked child. Queue mappings that it inherited would keep the parent's queue pairs
// acknowledging after the parent's death. They become inaccessible, but their addresses stay taken.
void drop_inherited_queue_mappings();

}  // namespace sluice::verbs
