#include "gpu/ipc.hpp"

#include <algorithm>
#include <map>
#include <random>

namespace ringrun::detail::gpu {
namespace {

// This also bounds the mappings that another process has of this one's memory.
constexpr std::size_t kMostExports = 256;

struct KnownExport {
  const std::byte* base;
  ExportedBuffer buffer;
  std::uint64_t last_use = 0;
};

struct Exports {
  Exports() {
    std::random_device random;
    exporter.token = std::uint64_t{random()} << 32 | random();
  }

  using Entry = std::map<std::uint64_t, KnownExport>::iterator;

  Entry retire(Entry entry) {
    exporter.retired_ids[exporter.retirements++ % exporter.retired_ids.size()] = entry->first;
    return by_id.erase(entry);
  }
  // Returns the next entry.
  Entry retire_if_freed(Entry entry) {
    return locate(entry->second.base).id == entry->first ? std::next(entry) : retire(entry);
  }

  std::mutex mutex;
  Exporter exporter;
  std::map<std::uint64_t, KnownExport> by_id;
  std::uint64_t uses = 0;
  std::uint64_t last_checked_id = 0;
};

struct ImportsFromOne {
  std::uint64_t retirements = 0;
  std::map<std::uint64_t, std::map<Context*, std::shared_ptr<const IpcMapping>>> by_id;
};

struct Imports {
  std::mutex mutex;
  int importers = 0;
  std::map<std::uint64_t, ImportsFromOne> by_token;
};

Exports& exports() {
  static auto* const all = new Exports;
  return *all;
}

Imports& imports() {
  static auto* const all = new Imports;
  return *all;
}

std::optional<ExportedBuffer> ask_for_handle(const Allocation& allocation) {
  const Context::Scope scope(*allocation.context);
  ExportedBuffer buffer{.id = allocation.id};
  if (driver().export_ipc(&buffer.handle, cu::address_of(allocation.base)) != cu::kSuccess)
    return {};
  return buffer;
}

}  // namespace

std::optional<ExportedBuffer> export_buffer(const Allocation& allocation) {
  if (allocation.is_managed) return {};
  Exports& all = exports();
  const std::lock_guard lock(all.mutex);
  auto found = all.by_id.find(allocation.id);
  if (found == all.by_id.end()) {
    const std::optional<ExportedBuffer> buffer = ask_for_handle(allocation);
    if (!buffer) return {};
    for (auto entry = all.by_id.begin(); entry != all.by_id.end();)
      entry = all.retire_if_freed(entry);
    if (all.by_id.size() == kMostExports) {
      all.retire(std::ranges::min_element(all.by_id, {},
                                          [](const auto& entry) { return entry.second.last_use; }));
    }
    found = all.by_id.try_emplace(allocation.id, KnownExport{allocation.base, *buffer}).first;
  }
  found->second.last_use = ++all.uses;
  return found->second.buffer;
}

// Each time it checks one more buffer, so that those who map a freed one let go of it in the end.
Exporter own_exporter() {
  Exports& all = exports();
  const std::lock_guard lock(all.mutex);
  auto next = all.by_id.upper_bound(all.last_checked_id);
  if (next == all.by_id.end()) next = all.by_id.begin();
  if (next != all.by_id.end()) {
    all.last_checked_id = next->first;
    all.retire_if_freed(next);
  }
  return all.exporter;
}

IpcMapping::IpcMapping(Context& context, const cu::IpcHandle& handle) : context_(context) {
  const Context::Scope scope(context);
  refusal_ = driver().open_ipc(&address_, handle, cu::kIpcLazyPeerAccess);
  if (refusal_ != cu::kSuccess) address_ = 0;
}

IpcMapping::~IpcMapping() {
  if (address_ != 0) context_.give_back(driver().close_ipc, address_);
}

IpcImporter::IpcImporter() {
  const std::lock_guard lock(imports().mutex);
  ++imports().importers;
}

IpcImporter::~IpcImporter() {
  const std::lock_guard lock(imports().mutex);
  if (--imports().importers == 0) imports().by_token.clear();
}

void IpcImporter::hear_from(const Exporter& exporter) const {
  const std::lock_guard lock(imports().mutex);
  ImportsFromOne& known = imports().by_token[exporter.token];
  if (exporter.retirements > known.retirements + exporter.retired_ids.size()) {
    known = {exporter.retirements};  // some ids are lost
  }
  for (; known.retirements < exporter.retirements; ++known.retirements)
    known.by_id.erase(exporter.retired_ids[known.retirements % exporter.retired_ids.size()]);
}

std::shared_ptr<const IpcMapping> IpcImporter::map(Context& context, const Exporter& exporter,
                                                   const ExportedBuffer& buffer) const {
  const std::lock_guard lock(imports().mutex);
  auto& mapping = imports().by_token[exporter.token].by_id[buffer.id][&context];
  if (mapping == nullptr) mapping = std::make_shared<IpcMapping>(context, buffer.handle);
  return mapping;
}

}  // namespace ringrun::detail::gpu
