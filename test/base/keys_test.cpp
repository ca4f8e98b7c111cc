#include "base/keys.hpp"

#include <gmock/gmock.h>

#include "test/support/key_files.hpp"

namespace sluice {
namespace {

using test::key_lines;
using test::TemporaryFile;
using testing::HasSubstr;

std::string verdict_on(const std::string& path) {
  const Result<Keys> keys = read_key_file(path);
  return keys ? "accepted" : keys.error().message;
}

// By Python's hmac and hashlib.
TEST(Key, SignsWithHmacSha256UnderTheHashOfItsLine) {
  EXPECT_EQ(to_string(parse_keys(key_lines("a")).value().at(0).fingerprint()), "42531444");
}

TEST(KeyFile, MeansTheSameHoweverItWasEdited) {
  const std::string a(32, 'a');
  const std::string b(32, 'b');
  const Keys clean = parse_keys(key_lines("ab")).value();
  ASSERT_EQ(clean.size(), 2U);
  for (const std::string& edited :
       {text("{}\n{}", a, b), text("{} # old\r{}\r", a, b), text("\ufeff{}\r\n{}\r\n\r\n", a, b),
        text("{0}\n{0}\n{1}\n", a, b), text("# old\n  {} # 2026\n\n  # new\n\t{}\t#\n", a, b)}) {
    EXPECT_EQ(parse_keys(edited).value_or(Keys{}), clean) << edited;
  }
}

TEST(KeyFile, EachFaultIsNamedAndNoKeyIsShown) {
  const std::string a(32, 'a');
  for (const auto& [contents, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "holds no key"},
           {"# nothing\n", "holds no key"},
           {"\r\n" + a.substr(1), "line 2 is too short"},
           {key_lines("a") + "aaaa", "line 2 is too short"},
           {key_lines("abc"), "holds 3 keys"},
           {a + "\xff", "line 1 is not one word"},
           {a + " " + a, "line 1 is not one word"},
           {std::string(20000, 'a'), "too large"}}) {
    EXPECT_THAT(verdict_on(TemporaryFile{contents}.path()),
                AllOf(HasSubstr(cause), Not(HasSubstr("aaaa"))));
  }
  EXPECT_THAT(verdict_on("/no/such/key"), HasSubstr("/no/such/key: cannot open it: No such file"));
  EXPECT_THAT(verdict_on("/"), HasSubstr("not a plain file"));
}

TEST(KeyFile, MayBeOpenToAGroupButNotToAll) {
  EXPECT_EQ(verdict_on(TemporaryFile{key_lines("a"), 0640}.path()), "accepted");
  EXPECT_THAT(verdict_on(TemporaryFile{key_lines("a"), 0604}.path()),
              HasSubstr("every user may read"));
  EXPECT_THAT(verdict_on(TemporaryFile{key_lines("a"), 0602}.path()),
              HasSubstr("every user may write"));
}

}  // namespace
}  // namespace sluice
