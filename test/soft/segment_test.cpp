// A visitor that is stopped or killed at the worst moment: after its checks and before its copy.
#include "soft/segment.hpp"

#include <sys/prctl.h>

#include "test/soft/rig.hpp"

namespace sluice::soft::test {
namespace {

constexpr std::uint32_t kQp = 5;

class PoisedVisitor : public testing::Test {
 protected:
  PoisedVisitor() {
    // Under Yama a child may not otherwise write to its parent.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    check(visitor.hear<bool>(), "enter");
  }

  void visit(const Child& parent) {
    Segment theirs(file, owner);
    Bytes ones(memory.size(), 1);
    const iovec source{ones.data(), ones.size()};
    const iovec target{memory.data(), memory.size()};
    const bool entered = theirs.enter(kQp);
    theirs.aim({&target, 1});
    parent.tell(entered);
    (void)parent.hear<bool>();
    parent.tell(theirs.copy(Direction::to_peer, {&source, 1}));
  }

  Copied let_it_copy() {
    visitor.resume();
    visitor.tell(true);
    return visitor.hear<Copied>();
  }

  pid_t owner = getpid();
  Bytes memory = Bytes(64);
  Descriptor file = Segment::create_file();
  Segment segment{file, owner};
  Child visitor{[this](const Child& parent) { visit(parent); }};
};

TEST_F(PoisedVisitor, CopiesIfOtherThingsAreRevoked) {
  visitor.stop();
  segment.evict_from_memory({address_of(memory.data()) + memory.size(), 8});
  EXPECT_TRUE(segment.evict_from_qp(kQp + 1));
  EXPECT_EQ(let_it_copy(), Copied::all);
  EXPECT_EQ(memory, Bytes(64, 1));
}

TEST_F(PoisedVisitor, StoppedCopiesNothingAfterRevocation) {
  visitor.stop();
  segment.evict_from_memory({address_of(memory.data()) + 63, 1});
  EXPECT_EQ(let_it_copy(), Copied::interrupted);
  EXPECT_EQ(memory, Bytes(64));
}

TEST_F(PoisedVisitor, HoldsOnToItsQpWhileStoppedButNotOnceDead) {
  visitor.stop();
  EXPECT_FALSE(segment.evict_from_qp(kQp));
  visitor.kill();
  EXPECT_TRUE(segment.evict_from_qp(kQp));
}

}  // namespace
}  // namespace sluice::soft::test
