// MPI 2's C++ interface, whose callbacks MPICH's libmpicxx calls through proxies.
#include <mpi.h>

#include <cstdio>

namespace {

int handled_class = 0;

void multiply(const void* left, void* right, int count, const MPI::Datatype& type) {
  if (type != MPI::INT) MPI::COMM_WORLD.Abort(1);
  while (count-- > 0) static_cast<int*>(right)[count] *= static_cast<const int*>(left)[count];
}

int copy_size(const MPI::Comm& comm, int, void* state, void*, void* copy, bool& keep) {
  *static_cast<int*>(state) = comm.Get_size();
  *static_cast<void**>(copy) = state;
  keep = true;
  return MPI::SUCCESS;
}

int negate(MPI::Comm&, int, void* value, void*) {
  *static_cast<int*>(value) *= -1;
  return MPI::SUCCESS;
}

void note_error(MPI::Comm& comm, int* code, ...) {
  if (comm == MPI::COMM_WORLD) handled_class = MPI::Get_error_class(*code);
}

}  // namespace

int main() {
  MPI::Init();
  MPI::Intracomm& world = MPI::COMM_WORLD;
  MPI::Op product;
  product.Init(multiply, true);
  int power = 2;
  world.Allreduce(MPI::IN_PLACE, &power, 1, MPI::INT, product);

  int size = 0;
  int first_value = 0;
  world.Set_attr(MPI::Comm::Create_keyval(copy_size, negate, &size), &first_value);
  world.Dup().Free();

  int thrown_class = 0;
  world.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  try {
    world.Bcast(&power, 1, MPI::INT, 99);
  } catch (MPI::Exception& error) {
    thrown_class = error.Get_error_class();
  }
  world.Set_errhandler(MPI::Comm::Create_errhandler(note_error));
  world.Call_errhandler(MPI::ERR_OTHER);

  if (world.Get_rank() == 0) {
    std::printf("%d %d %d %d\n", power, size, thrown_class == MPI::ERR_ROOT,
                handled_class == MPI::ERR_OTHER);
  }
  MPI::Finalize();
}
