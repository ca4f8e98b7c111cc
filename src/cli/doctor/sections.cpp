#include "cli/doctor/sections.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/option_syntax.hpp"
#include "base/text.hpp"
#include "cli/strings.hpp"

namespace sluice::cli::doctor {
namespace {

// Both are lists, divided by spaces.
struct Placing {
  std::string_view sections;
  std::string_view directives;
};

constexpr auto kPlacings = std::to_array<Placing>({
    {"", "<Aliases> <Defaults> <FileSystem> <ServerOptions>"},
    {"<Aliases>", "Alias"},
    {"<Defaults>",
     "BMIModules BMIOpts ClientJobBMITimeoutSecs ClientJobFlowTimeoutSecs "
     "ClientRetryDelayMilliSecs ClientRetryLimit FlowModules PerfUpdateHistory PerfUpdateInterval "
     "TCPBufferReceive TCPBufferSend"},
    {"<Defaults> <ServerOptions>",
     "<Security> DataStorageSpace EnableTracing EventLogging LogFile LogStamp LogType "
     "MetadataStorageSpace PrecreateBatchSize PrecreateLowThreshold ServerJobBMITimeoutSecs "
     "ServerJobFlowTimeoutSecs StorageSpace TCPBindSpecific TroveMaxConcurrentIO "
     "UnexpectedRequests"},
    {"<Defaults> <ServerOptions> <Security>", "CAFile KeyStore ServerKey UserCertDN UserCertExp"},
    {"<Defaults> <ServerOptions> <StorageHints>", "DBMaxSize"},
    {"<Defaults> <StorageHints>", "TroveMethod"},
    {"<ServerOptions>", "Server"},
    {"<Security>",
     "<LDAP> CapabilityCacheTimeoutSecs CapabilityTimeoutSecs CertificateCacheTimeoutSecs "
     "CredentialCacheTimeoutSecs CredentialTimeoutSecs TrustedNetwork TrustedPorts "
     "TurnOffTimeouts"},
    {"<LDAP>",
     "BindDN BindPassword GIDAttr Hosts SearchAttr SearchClass SearchMode SearchRoot SearchScope "
     "SearchTimeoutSecs UIDAttr"},
    {"<FileSystem>",
     "<DataHandleRanges> <Distribution> <ExportOptions> <MetaHandleRanges> <StorageHints> "
     "DefaultNumDFiles DistrDirServersInitial DistrDirServersMax DistrDirSplitSize FileStuffing "
     "FlowBufferSizeBytes FlowBuffersPerFlow ID RootHandle SecretKey SmallFileSize TreeThreshold "
     "TreeWidth"},
    {"<FileSystem> <Distribution>", "Name"},
    {"<Distribution>", "Param Value"},
    {"<DataHandleRanges> <MetaHandleRanges>", "Range"},
    {"<ExportOptions>", "AllSquash AnonGID AnonUID ReadOnly RootSquash RootSquashExceptions"},
    {"<StorageHints>",
     "AttrCacheKeywords AttrCacheMaxNumElems AttrCacheSize CoalescingHighWatermark "
     "CoalescingLowWatermark DBCacheSizeBytes DBCacheType DirectIOOpsPerQueue DirectIOThreadNum "
     "DirectIOTimeout HandleRecycleTimeoutSecs ImmediateCompletion TroveSyncData TroveSyncMeta"},
});

struct Known {
  std::string name;
  std::vector<std::string> sections;
};

// By their names in lower case.
const std::map<std::string, Known>& known_directives() {
  static const auto known = [] {
    std::map<std::string, Known> all;
    const auto add = [&](const std::string& name, std::string_view sections) {
      all[lowercase(name)] = {name, split_at(sections, ' ')};
    };
    for (const auto& [sections, directives] : kPlacings) {
      for (const std::string& name : split_at(directives, ' ')) {
        add(name, sections);
        if (name.starts_with('<')) add("</" + name.substr(1), name);
      }
    }
    return all;
  }();
  return known;
}

std::string place_text(std::string_view section) {
  return section.empty() ? "outside every section" : text("in {}", section);
}

}  // namespace

void Sections::read(const Directive& directive) {
  const auto found = known_directives().find(lowercase(directive.key));
  if (found == known_directives().end()) return report_unknown(directive);
  const auto& [name, sections] = found->second;
  const bool in_place = std::ranges::count(sections, open_.back()) > 0;
  if (!in_place) {
    report_.problem("file",
                    directive.line.about(text("{} stands {}", name, place_text(open_.back()))),
                    text("it belongs {}; see that each section before it is closed",
                         place_text(sections.front())));
  }
  // After a slip it goes on as the writer meant to, so that one slip makes one finding.
  if (name.starts_with("</")) {
    open_.erase(std::ranges::find(open_, sections.front()), open_.end());
  } else if (name.starts_with('<')) {
    if (sections.front().empty()) open_.resize(1);
    open_.emplace_back(name);
  }
}

void Sections::report_unknown(const Directive& directive) {
  const std::string key = lowercase(directive.key.substr(0, directive.key.find_first_of("=:")));
  if (key == "include" || key == "includepath") {
    // Its parser knows these two, but allows them in no section.
    report_.problem(
        "file",
        directive.line.about(text("OrangeFS refuses {}, wherever it stands", directive.key)),
        "put the included lines into this file");
    return;
  }
  const auto nearest = std::ranges::min_element(
      known_directives(), {}, [&](const auto& known) { return edit_distance(key, known.first); });
  // Without one of these a server has no method, no options or no address.
  const bool meant_for_bmi =
      std::ranges::any_of(std::array{"bmimodules", "bmiopts", "alias"},
                          [&](const char* vital) { return edit_distance(key, vital) <= 3; });
  report_.add(
      meant_for_bmi ? Level::problem : Level::warning, "file",
      directive.line.about(
          text("there is no setting \"{}\", so OrangeFS skips it", printable(directive.key))),
      text("the nearest is {}; a space must part a setting from its value", nearest->second.name));
}

}  // namespace sluice::cli::doctor
