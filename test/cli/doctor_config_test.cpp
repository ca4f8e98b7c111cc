#include <gmock/gmock.h>

#include <cstdlib>

#include "base/text.hpp"
#include "cli/doctor/config.hpp"
#include "test/support/key_files.hpp"

namespace sluice::cli::doctor {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::vector<std::string> findings_in(const std::string& contents) {
  Report report{false};
  check_config(report, contents);
  std::vector<std::string> lines;
  for (const Finding& found : report.findings()) {
    lines.push_back(text("{} {}", name_of(found.level), found.fact));
  }
  return lines;
}

// The defaults begin on line 2.
std::string server_with(const std::string& defaults, const std::string& aliases) {
  return text("<Defaults>\n{}\n</Defaults>\n<Aliases>\n{}\n</Aliases>\n", defaults, aliases);
}
std::string with_defaults(const std::string& lines) {
  return server_with(lines, "Alias a ib://a:1");
}
std::string with_aliases(const std::string& lines) {
  return server_with("BMIModules bmi_ib", lines);
}
std::string with_tcp(const std::string& aliases) {
  return server_with("BMIModules bmi_ib,bmi_tcp", aliases);
}

TEST(ServerConfig, IsReadInEveryFormThatOrangeFsReads) {
  const std::vector<std::string> forms{
      server_with("BMIModules bmi_ib,bmi_tcp\nBMIOpts ib_port=2", "Alias a ib://a:1,tcp://a:2"),
      server_with("\tbmimodules\tbmi_ib, bmi_tcp # both\n# BMIOpts x\nBMIOPTS \"ib_port=2\"",
                  "  alias 'a'  ib://a:1 \\\n  tcp://a:2  "),
      "<defaults>\r\n<Security>\r\n</Security>\r\nBMIModules bmi_ib,bmi_tcp\r\nBMIOpts "
      "ib_port=2\r\n"
      "</defaults>\r\n\r\n<Aliases>\r\nAlias a ib://a:1,\\\r\ntcp://a:2\r\n</Aliases>"};
  for (const std::string& form : forms) {
    EXPECT_THAT(findings_in(form),
                ElementsAre("ok bmi_ib,bmi_tcp", "ok ib_port=2", "ok a is ib://a:1,tcp://a:2"))
        << form;
  }
}

TEST(ServerConfig, TheOrderOfAnAliasDoesNotMatter) {
  EXPECT_THAT(findings_in(server_with("BMIModules bmi_ib,bmi_tcp", "Alias a tcp://a:2,ib://a:1")),
              ElementsAre("ok bmi_ib,bmi_tcp", "ok a is tcp://a:2,ib://a:1"));
}

TEST(ServerConfig, TheExperimentalMethodExistsButIsNotSluice) {
  EXPECT_THAT(
      findings_in(server_with("BMIModules bmi_ib_exp", "Alias a ib_exp://a:1")),
      ElementsAre("warning line 2: bmi_ib_exp leaves Sluice unused", "ok a is ib_exp://a:1"));
}

TEST(ServerConfig, VariablesComeFromTheEnvironment) {
  setenv("SLUICE_TEST_HOST", "a", 1);
  EXPECT_THAT(findings_in(with_aliases("Alias a ib://${SLUICE_TEST_HOST:-b}:${SLUICE_UNSET:-1}")),
              Contains("ok a is ib://a:1"));
}

TEST(Config, WhatOrangeFsForgivesIsNoProblem) {
  for (const std::string& contents :
       {with_defaults("BMIModules bmi_ib,"), with_aliases("Alias a ib://a:1,"),
        with_aliases("Alias a ib://a:1,tcp://a:1"), with_aliases("Alias a ib://a:1,tcp://[::1]:2"),
        with_aliases("Alias a ib://a:1,ib://b:1"),
        server_with("BMIModules bmi_rdma,bmi_tcp", "Alias a rdma://a:1,tcp://a:1"),
        server_with("BMIModules bmi_ib,bmi_tcp\nTCPBindSpecific yes",
                    "Alias a ib://a-ib:1,tcp://a:1"),
        with_defaults(
            "<Security>\n<LDAP>\nHosts x\n</LDAP>\nKeyStore x\n</Security>\nBMIModules bmi_ib"),
        "pvfs2fuse#ib://a:1/fs /m pvfs2 defaults 0 0"s}) {
    EXPECT_THAT(findings_in(contents),
                AllOf(Contains(StartsWith("ok ")), Not(Contains(StartsWith("problem")))))
        << contents;
  }
}

TEST(ServerConfig, ASectionLeftOpenIsOneProblem) {
  EXPECT_THAT(
      findings_in(
          "<Defaults>\nBMIModules bmi_ib\n<Aliases>\nAlias a ib://a:1\n</Aliases>\n<FileSystem>\n"),
      ElementsAre("problem line 3: <Aliases> stands in <Defaults>", "ok bmi_ib",
                  "ok a is ib://a:1"));
}

TEST(ServerConfig, OneServersOptionsAreNotAnothers) {
  EXPECT_THAT(findings_in(with_tcp("Alias a ib://a-ib:1,tcp://a:1\nAlias b ib://b-ib:1,tcp://b:1") +
                          "<ServerOptions>\nServer a\nTCPBindSpecific yes\n</ServerOptions>"),
              ElementsAre("ok bmi_ib,bmi_tcp", StartsWith("ok a is"),
                          StartsWith("problem line 6: tcp://b:1 needs")));
}

TEST(Allow, MustNotHaveAnOpenModuleBesideIt) {
  const std::string defaults = "BMIModules bmi_ib,bmi_tcp\nBMIOpts allow=10.0.0.0/8";
  const std::string alias = "Alias a ib://10.0.0.1:1,tcp://10.0.0.1:2";
  EXPECT_THAT(findings_in(server_with(defaults, alias)),
              Contains("problem line 3: allow does not apply to bmi_tcp, which is open to all"));
  EXPECT_THAT(findings_in(server_with(
                  defaults + "\n<Security>\nTrustedNetwork tcp://10.0.0.0@8\n</Security>", alias)),
              Each(StartsWith("ok ")));
}

TEST(KeyFile, IsReadAndDoesNotGuardTcp) {
  const auto findings_for = [](const std::string& options) {
    return findings_in(with_defaults("BMIModules bmi_ib\nBMIOpts " + options));
  };
  const test::TemporaryFile sound{test::key_lines("a")};
  const test::TemporaryFile open_to_all{test::key_lines("a"), 0644};
  const std::string keyed = "key_file=" + sound.path();
  EXPECT_THAT(findings_for(keyed), Each(StartsWith("ok ")));
  EXPECT_THAT(findings_for("key_file=" + open_to_all.path()),
              Contains(AllOf(StartsWith("problem line 3"), HasSubstr("every user may read"))));
  EXPECT_THAT(findings_for("key_file=/on/another/host"), Contains(StartsWith("warning line 3")));
  EXPECT_THAT(findings_for(keyed + ",keyless=*"), Contains(HasSubstr("lets every address in")));
  EXPECT_THAT(findings_in(server_with("BMIModules bmi_ib,bmi_tcp\nBMIOpts " + keyed,
                                      "Alias a ib://a:1,tcp://a:2")),
              Contains("problem line 3: key_file does not apply to bmi_tcp, which is open to all"));
}

TEST(Allow, MustLetTheServersIn) {
  const auto findings_for = [](const std::string& aliases) {
    return findings_in(server_with("BMIModules bmi_ib\nBMIOpts allow=10.0.0.0/8", aliases));
  };
  EXPECT_THAT(findings_for("Alias a ib://10.0.0.1:1\nAlias b ib://10.9.0.1:1"),
              Each(StartsWith("ok ")));
  EXPECT_THAT(findings_for("Alias a ib://10.0.0.1:1\nAlias b ib://localhost:1"),
              Contains("problem line 7: allow shuts out the server b, at 127.0.0.1"));
  EXPECT_THAT(findings_for("Alias a ib://127.0.0.1:1"),
              Contains(StartsWith("warning line 6: allow shuts out")));
}

TEST(TabFile, OnlyOrangeFsEntriesAreRead) {
  EXPECT_THAT(
      findings_in("# ib://old:1/fs /x pvfs2\n/dev/sda1 / ext4 defaults 0 1\n\n"
                  "https://dav/ /dav davfs defaults\n"
                  " ib://a:1/fs,rdma://[fd00::1]:2/fs\t/my\\040fs pvfs2 "
                  "noauto,bmi_opts=\"ib_port=2,log=info\",rw 0 0\r\n"),
      ElementsAre("ok /my fs is ib://a:1/fs,rdma://[fd00::1]:2/fs", "ok ib_port=2,log=info"));
}

TEST(Config, EachMistakeIsNamedWithItsLine) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {with_defaults("BMIModules bmi_ib bmi_tcp"),
       "problem line 2: there is no module \"bmi_ibbmi"},
      {with_defaults("BMIModules bmi_ib#fast"), "problem line 2: \"bmi_ib\" is lost"},
      {with_defaults("BMIModules=bmi_ib"), "problem line 2: there is no setting"},
      {with_defaults("BMIModules\xc2\xa0"
                     "bmi_ib"),
       "is not plain ASCII"},
      {with_defaults("BMIModules"), "problem line 2: BMIModules has no value"},
      {with_defaults("BMIModules bmi_tcp"), "warning line 2: bmi_tcp leaves Sluice unused"},
      {with_defaults("BMIModules bmi_rdma"), "problem line 5: a has no address for bmi_rdma"},
      {with_defaults("BMIModules bmi_ib,bmi_tcp"), "problem line 5: a has no address for bmi_tcp"},
      {with_defaults("BMIOptions ib_port=2"), "problem line 2: there is no setting"},
      {with_defaults("BMIOpts ib_port=2, log=info"), "problem line 2: BMIOpts takes one word"},
      {with_defaults("BMIOpts ib_port=0"), "problem line 2: bad value \"0\" for ib_port"},
      {with_defaults("BMIOpts send_windw=8"), "the nearest known one is send_window"},
      {with_defaults(""), "problem there is no BMIModules"},
      {with_aliases("Include aliases.conf"), "problem line 5: OrangeFS refuses Include"},
      {"IncludePath /etc", "problem line 1: OrangeFS refuses IncludePath"},
      {with_aliases(""), "problem there is no Alias"},
      {with_aliases("BMIOpts ib_port=2"), "problem line 5: BMIOpts stands in <Aliases>"},
      {with_defaults("BMIModules bmi_ib") + "BMIOpts ib_port=2",
       "problem line 7: BMIOpts stands outside every section"},
      {with_defaults("<Security>\nBMIModules bmi_ib\n</Security>"),
       "problem line 3: BMIModules stands in <Security>"},
      {with_defaults("<Security>\n</Security>\nAlias b ib://b:1"),
       "problem line 4: Alias stands in <Defaults>"},
      {with_defaults("<Security>"), "problem line 3: </Defaults> stands in <Security>"},
      {with_defaults("FlowBufferSizeBytes 1"),
       "problem line 2: FlowBufferSizeBytes stands in <Defaults>"},
      {with_defaults("LogFiel x"), "warning line 2: there is no setting \"LogFiel\""},
      {with_defaults("BMIModules bmi_ib,,bmi_tcp"), "problem line 2: there is no module \"\""},
      {with_defaults("BMIOpts alow=10.0.0.0/8"), "problem line 2: unknown option \"alow\""},
      {with_tcp("Alias a ib://a:1,tcp://a:1"),
       "problem line 5: tcp://a:1 needs the same port as ib://a:1"},
      {with_tcp("Alias a ib://a-ib:1,tcp://a:1"), "problem line 5: tcp://a:1 needs the same port"},
      {with_tcp("Alias a ib://a:1,tcp://a:2\nAlias b ib://A:2,tcp://a:3"),
       "problem line 6: ib://A:2 needs the same port as tcp://a:2 on line 5"},
      {with_tcp("Alias a ib://a:1,tcp://[::1]:2"), "problem line 5: bmi_tcp has no IPv6"},
      {"tcp://[::1]:2/fs /m pvfs2", "problem line 1: bmi_tcp has no IPv6"},
      {with_aliases("Alias a ib://a:1,ib://b:2"),
       "warning line 5: a will listen on ib://a:1, and not on ib://b:2"},
      {server_with("BMIModules bmi_ib\nTCPBindSpecific yes", "Alias a ib://a:1,ib://b:1"),
       "warning line 6: a will listen on ib://a:1, and not on ib://b:1"},
      {with_aliases("Alias ib://a:1"), "problem line 5: an Alias needs a name and an address"},
      {with_aliases("Alias a ib://a"), "problem line 5: address \"ib://a\" has no port"},
      {with_aliases("Alias a IB://a:1"), "problem line 5: BMI has no scheme \"IB\""},
      {with_aliases("Alias a a:1"), "problem line 5: \"a:1\" is not an address"},
      {with_aliases("Alias a ib://a:1\nAlias b ib://a:1"), "problem line 6: line 5 has ib://a:1"},
      {with_aliases("Alias a ib://a:1\nAlias a ib://b:1"), "problem line 6: line 5 has the name a"},
      {with_aliases("Alias a ib://a:1,,tcp://a:2"), "problem line 5: \"\" is not an address"},
      {with_defaults("BMIModules bmi_tcp,bmi_ib"), "warning line 2: bmi_tcp stands first"},
      {"tcp://a:2/fs,ib://a:1/fs /m pvfs2", "warning line 1: tcp:// stands first"},
      {"ib://a:1 /m pvfs2", "problem line 1: ib://a:1 must end in one /NAME"},
      {"ib://a:1/fs/ /m pvfs2", "must end in one /NAME"},
      {"ib://a:1/x,ib://b:1/y /m pvfs2", "problem line 1: it names both x and y"},
      {"ib://a:1/fs /m orangefs", "problem line 1: OrangeFS skips it"},
      {"tcp://a:1/fs /m pvfs2", "leaves Sluice unused"},
      {"\nib://a:1/fs /m pvfs2 bmi_opts=ib_port=2", "problem line 2: OrangeFS cannot read"},
      {"ib://a:1/fs /m pvfs2 bmi_opts=\"ib_port=2, log=info\"", "OrangeFS cannot read"},
      {"ib://a:1/fs /m pvfs2 bmi_opts=\"ib_port=2\"\r\n", "OrangeFS cannot read"},
      {"\xef\xbb\xbfib://a:1/fs /m pvfs2", "problem it begins with a byte order mark"},
      {"\xef\xbb\xbf# mounts\nib://a:1/fs /m pvfs2", "warning it begins with a byte order mark"},
      {"\xff\xfei\0b\0"s, "UTF-16"},
      {"<Defaults>\rBMIModules bmi_ib\r", "problem its lines end in CR alone"},
      {"", "problem it has neither"}};
  for (const auto& [contents, finding] : mistakes) {
    EXPECT_THAT(findings_in(contents), Contains(HasSubstr(finding))) << contents;
  }
}

}  // namespace
}  // namespace sluice::cli::doctor
