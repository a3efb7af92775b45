// What ranks ask of their launcher: new worlds, names, and the tuning table.
#include <sys/stat.h>

#include "launcher/job/job_run.hpp"

namespace ringrun::detail {
namespace {

using control::Answer;
using control::Service;

// Binding would give the new ranks the cores that the first world has.
LaunchOptions options_for_spawned(LaunchOptions options) {
  options.binding = {.allowed_cores = options.binding.allowed_cores};
  options.stdin_rank.reset();
  options.directory.clear();  // the parent's folder counts
  return options;
}

Program program_for(const control::SpawnedProgram& spawned, const std::string& parent_directory) {
  Program program{.command = spawned.command,
                  .directory = spawned.directory,
                  .search_path = spawned.search_path};
  // The launcher's own folder stays the default, which a host may lack with only a warning.
  const auto identity_of = [](const char* path) {
    struct stat facts {};
    return ::stat(path, &facts) == 0 ? std::optional(std::pair(facts.st_dev, facts.st_ino))
                                     : std::nullopt;
  };
  if (program.directory.empty() && identity_of(parent_directory.c_str()) != identity_of(".")) {
    program.directory = parent_directory;
  }
  return program;
}

}  // namespace

void JobRun::take_rank_request(int number, int rank, const control::ServiceRequest& request,
                               const control::Reply& reply) {
  World& world = worlds_.at(number);
  if (request.service == Service::spawn) {
    return spawn(request, world.run->job().placement.host_of_rank[rank], reply);
  }
  if (request.service == Service::tuning)
    return reply(tuning_.serve(options_.runtime.tuning_file, request));
  if (request.service != Service::parent) return reply(names_.serve(request));
  const std::optional<PendingSpawn> pending = std::exchange(world.spawn, std::nullopt);
  if (!pending) return reply(Answer::refuse("no parent waits for this world"));
  pending->reply(Answer::grant());
  reply(Answer::grant(pending->parent_port));
}

void JobRun::take_parent_request(const control::ServiceRequest& request,
                                 const control::Reply& reply) {
  if (request.service == Service::spawn)
    return spawn(request, universe_.number_of_this_host(), reply);
  if (request.service != Service::finish) return reply(names_.serve(request));
  parents_finish_ = reply;
  finish_if_over();
}

void JobRun::lose_parent() {
  has_parent_ = false;
  if (worlds_.empty()) return finish_if_over();
  cancel("the process that spawned these ranks has ended without finalizing", 1);
}

void JobRun::spawn(const control::ServiceRequest& request, int askers_host,
                   const control::Reply& reply) try {
  if (has_failed()) return reply(Answer::refuse("the job is ending"));
  const auto order = control::SpawnOrder::from_words(request.words);
  Job job{.placement = universe_.place(order, askers_host)};
  for (const control::SpawnedProgram& program : order.programs) {
    job.programs.push_back(program_for(program, order.parent_directory));
  }
  World& world = add_world(options_for_spawned(options_), std::move(job));
  world.spawn = {order.parent_port, reply};
  // Its own public number keeps its ranks from those of the other worlds.
  world.run->start({.job = control::JobKey::random().job, .secret = key_.secret});
} catch (const Error& error) {
  reply(Answer::refuse(error.what()));
}

// Returns whether a spawn was pending.
bool JobRun::refuse_spawn(World& world, const std::string& reason) {
  const std::optional<PendingSpawn> pending = std::exchange(world.spawn, std::nullopt);
  if (pending) pending->reply(Answer::refuse(reason));
  return pending.has_value();
}

}  // namespace ringrun::detail
