// What an ABI's own abi.h builds on.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bindings/mpi/other_abis.h"

#define EXPORTED __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define UNLIKELY(condition) __builtin_expect(condition, 0)

// <mpi.h> has declared most of these names with our types, so only the assembler is told of them.
#define EXPORT(name, function)                                        \
  extern EXPORTED __typeof__(function) exported_##name __asm__(#name) \
      __attribute__((alias(#function)))
#define EXPORT_WITH_TWIN(name, function) \
  EXPORT(name, function);                \
  EXPORT(P##name, function)

// A program's callback. It is cast to its real type for the call.
typedef void AnyFunction(void);

// APPLY(kind, its name in functions)
// clang-format off
#define FOR_EACH_KIND(APPLY)                                                              \
  APPLY(Comm, Comm) APPLY(Datatype, Type) APPLY(Errhandler, Errhandler) APPLY(File, File) \
  APPLY(Group, Group) APPLY(Info, Info) APPLY(Message, Message) APPLY(Op, Op)             \
  APPLY(Request, Request) APPLY(Session, Session) APPLY(Win, Win)
// clang-format on

#define ENUMERATE_KIND(kind, name) k##kind,
typedef enum { FOR_EACH_KIND(ENUMERATE_KIND) } HandleKind;
