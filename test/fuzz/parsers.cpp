// Any text as options, as a key file, as an address and as an address range.
#include <algorithm>

#include "base/bmi_address.hpp"
#include "base/options.hpp"
#include "test/fuzz/fuzz.hpp"

namespace sluice::fuzz {
namespace {

template <typename T>
void check_complaint(const Result<T>& parsed) {
  demand(parsed || std::ranges::all_of(parsed.error().message,
                                       [](char c) { return c >= ' ' && c <= '~'; }),
         "a complaint is one printable line");
}

void read_text(std::string_view written) {
  const auto lenient = parse_options(written, "");
  const auto strict = parse_options("", written);
  check_complaint(lenient);
  check_complaint(strict);
  demand(strict.has_value() == (lenient && lenient->warnings.empty()),
         "the environment refuses exactly what BMI's options refuse or warn of");
  demand(!strict || strict->options == lenient->options, "both sources mean the same");

  Options again;
  for (const OptionInfo& row : strict ? option_table() : std::span<const OptionInfo>{}) {
    const std::string value = row.field.write(strict->options);
    demand(value.empty() || (row.field.read(again, value) && row.field.write(again) == value),
           "a value survives a round trip");
  }
  check_complaint(parse_keys(written));

  const auto address = parse_bmi_address(written, "ib");
  check_complaint(address);
  if (address && address->host.find_first_of("[]") == std::string::npos) {
    demand(parse_bmi_address("ib://" + address->to_string(), "ib").value() == *address,
           "an address survives a round trip");
  }
  const auto range = IpRange::parse(written);
  const auto base = IpAddress::parse(written.substr(0, written.find('/')));
  demand(!range || !base || range->contains(*base),
         "a range holds the address it was written with");
}

}  // namespace
}  // namespace sluice::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  sluice::fuzz::read_text({reinterpret_cast<const char*>(data), size});
  return 0;
}
