// libmpi_abi calls a function of the layer's, which converts the arguments and calls the program's.
#pragma once

#include "bindings/mpi_layers/layer.h"

// What the program gave for one object. It is the state of the layer's functions.
typedef struct {
  AnyFunction* functions[3];  // in the order of the creating call's parameters
  void* state;
  AnyFunction* destructor;  // of the state; may be null
  // If set, these are called in place of `functions`, and are told of them. See mpich/cxx.c.
  AnyFunction* proxies[2];
} Callbacks;

// Null if there is no memory.
Callbacks* keep_callbacks(Callbacks callbacks);
void destroy_callbacks(void* callbacks);
// Returns their code for the call that was to take over `callbacks`, which it frees on a failure.
int hand_over(Callbacks* callbacks, int code);

// Those of the object that this thread has just created, or null.
extern HIDDEN _Thread_local Callbacks* newest_callbacks;
