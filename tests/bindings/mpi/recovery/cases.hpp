#pragma once

#include <mpi-ext.h>

#include <csignal>
#include <vector>

#include "tests/bindings/mpi/expect.hpp"

#define EXPECT_CLASS(error_class, call) EXPECT(class_of(call) == (error_class))

inline void die() { std::raise(SIGKILL); }

// As world ranks.
std::vector<int> lost_members_of(MPI_Comm comm);
// Returns once this rank knows of so many lost members of the world.
void await_losses(int count);
// Collective. No rank goes on, and so none dies, before all have ended their earlier calls.
void meet(MPI_Comm comm = MPI_COMM_WORLD);

// Each is for four ranks, except the storm and the timing.
void check_messages_after_loss();
void check_revocation();
void check_agreements();
void check_two_groups();
void check_windows();
void check_files(const char* path);
void time_shrinking();
void weather_storm(unsigned seed, const std::vector<int>& victims, bool kills_victims);
