#include "runtime/bootstrap/ticket.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/text.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::size_t kMaxTicketBytes = 64 * kKiB;

// The number of a closed descriptor is soon given to another file, so the inode is checked too.
bool is_ticket_file(const struct stat& status, std::string_view inode) {
  return S_ISREG(status.st_mode) && std::to_string(status.st_ino) == inode;
}

}  // namespace

std::string Ticket::to_text() const {
  std::string text = fmt::format("{},{}", key.to_text(), port);
  for (const std::string& address : addresses) text += "," + address;
  return text;
}

Ticket Ticket::from_text(std::string_view text) {
  const std::vector<std::string_view> parts = split(trim(text), ',');
  Ticket ticket{.key = JobKey::from_text(parts[0])};
  if (parts.size() < 2) throw Error(Fault::invalid_argument, "the job's ticket names no port");
  ticket.port =
      static_cast<std::uint16_t>(parse_integer(parts[1], "the job's port", 0, UINT16_MAX));
  ticket.addresses.assign(parts.begin() + 2, parts.end());
  return ticket;
}

RankTicket RankTicket::draw(const JobKey& key, const std::string& host_address) {
  std::array<std::byte, 16> name{};
  fill_random(name);
  RankTicket ticket{key, host_address, "ringrun-" + to_hex(name)};
  fill_random(ticket.password);
  fill_random(ticket.countersign);
  return ticket;
}

std::string RankTicket::to_text() const {
  return fmt::format("{} {} {} {} {}", key.to_text(), host_address, socket_name,
                     JobKey{.secret = password}.to_text(), JobKey{.secret = countersign}.to_text());
}

RankTicket RankTicket::from_text(std::string_view text) {
  const std::vector<std::string_view> words = split(text, ' ');
  if (words.size() != 5) {
    throw Error(Fault::unsupported, "the job's ticket is from another release of ringrun",
                "use the launcher that came with this library");
  }
  return {JobKey::from_text(words[0]), std::string(words[1]), std::string(words[2]),
          JobKey::from_text(words[3]).secret, JobKey::from_text(words[4]).secret};
}

Descriptor make_sealed_file(const char* name, std::string_view bytes) {
  Descriptor file(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::pwrite(file.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes) ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) != 0) {
    throw_system_error("write a file in memory", "check the free memory and `ulimit -f`");
  }
  return file;
}

TicketFile::TicketFile(const RankTicket& ticket)
    : file_(make_sealed_file("ringrun-ticket", ticket.to_text())) {}

std::string TicketFile::variable_value() const {
  struct stat status {};
  if (::fstat(file_.get(), &status) != 0) throw_system_error("examine the job's ticket");
  return fmt::format("{}:{}:{}", ::getpid(), file_.get(), status.st_ino);
}

std::optional<RankTicket> inherited_ticket() {
  const char* value = std::getenv(kTicketVariable);
  if (value == nullptr || *value == '\0') return std::nullopt;
  const std::vector<std::string_view> parts = split(value, ':');
  if (parts.size() == 3) {
    const auto daemon = parse_integer(parts[0], kTicketVariable, 1, INT32_MAX);
    const auto fd = static_cast<int>(parse_integer(parts[1], kTicketVariable, 0, INT32_MAX));
    struct stat status {};
    if (::fstat(fd, &status) == 0 && is_ticket_file(status, parts[2])) {
      std::string text(std::min<std::size_t>(status.st_size, kMaxTicketBytes), '\0');
      if (::pread(fd, text.data(), text.size(), 0) > 0) return RankTicket::from_text(text);
    }
    const std::string path = fmt::format("/proc/{}/fd/{}", daemon, fd);
    if (::stat(path.c_str(), &status) == 0 && is_ticket_file(status, parts[2])) {
      return RankTicket::from_text(read_file(path, kMaxTicketBytes));
    }
  }
  throw Error(Fault::invalid_argument,
              fmt::format("cannot read the job's ticket, {}={}", kTicketVariable, quote(value)),
              "a wrapper that changes the user or hides /proc must leave inherited descriptors "
              "open; outside a job, unset the variable");
}

}  // namespace ringrun::detail::control
