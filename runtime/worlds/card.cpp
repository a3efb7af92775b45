#include "runtime/worlds/card.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>

#include "base/text.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMostHostNameBytes = 64;

// Does and undoes a seal. A process has one key for its door, so no pad ever hides two.
void toggle_seal(Card& card, const control::JobKey& seal) {
  const control::Proof pad = seal.sign(fmt::format("door:{}:{}", card.id.world, card.id.rank));
  auto& secret = card.door.ticket.key.secret;
  for (std::size_t index = 0; index < secret.size(); ++index) secret[index] ^= pad[index];
}

[[noreturn]] void refuse_card() {
  throw Error(Fault::invalid_argument, "a process of another world sent a malformed card",
              "use the same release of ringrun on both sides");
}

template <typename Number>
Number read_card_number(std::string_view word) {
  Number number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size() || word.front() == '-')
    refuse_card();
  return number;
}

Card read_card(std::string_view line, const control::JobKey& seal) {
  const std::vector<std::string_view> words = split(line, ' ');
  if (words.size() != 8 || (words[0] != "sealed" && words[0] != "open")) refuse_card();
  Card card{.id = {read_card_number<std::uint64_t>(words[1]), read_card_number<int>(words[2])},
            .job = read_card_number<std::uint64_t>(words[3]),
            .world_number = read_card_number<int>(words[4]),
            .host_number = read_card_number<int>(words[5]),
            .host = std::string(words[6].substr(0, kMostHostNameBytes)),
            .door = Contact::from_text(words[7])};
  if (words[0] == "sealed") toggle_seal(card, seal);
  return card;
}

}  // namespace

std::uint64_t job_number_of(const control::JobKey& key) {
  std::uint64_t number = 0;
  std::memcpy(&number, key.sign("job").data(), sizeof number);
  return number;
}

std::string write_cards(const std::vector<Card>& cards, const control::JobKey* seal) {
  std::string text;
  for (Card card : cards) {
    if (seal != nullptr) toggle_seal(card, *seal);
    std::ranges::replace_if(
        card.host, [](unsigned char letter) { return std::isgraph(letter) == 0; }, '?');
    text += fmt::format("{} {} {} {} {} {} {} {}\n", seal != nullptr ? "sealed" : "open",
                        card.id.world, card.id.rank, card.job, card.world_number, card.host_number,
                        card.host.substr(0, kMostHostNameBytes), card.door.to_text());
  }
  return text;
}

std::vector<Card> read_cards(std::string_view text, const control::JobKey& seal) {
  if (!text.ends_with('\n')) refuse_card();
  text.remove_suffix(1);
  std::vector<Card> cards;
  for (const std::string_view line : split(text, '\n')) cards.push_back(read_card(line, seal));
  return cards;
}

}  // namespace ringrun::detail
