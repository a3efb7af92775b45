! usage: semantics TOPIC..., on three ranks
#include "checks.F90"
#include "arguments.F90"
#include "callbacks.F90"
#if defined(WITH_F08)
#include "sections.F90"
#endif

program semantics
  use argument_checks
  use callback_checks
#if defined(WITH_F08)
  use f08_checks
#endif
  implicit none
  character(20) :: topic
  integer :: at

  call start_checks()
  do at = 1, command_argument_count()
    call get_command_argument(at, topic)
    select case (topic)
    case ("arguments")
      call check_statuses_and_indices()
      call check_special_buffers()
      call check_arrays_of_datatypes()
      call check_strings()
      call check_topologies()
      call check_the_rest()
    case ("callbacks")
      call check_operators()
      call check_error_handlers()
      call check_attributes()
      call check_statuses_in_c()
      call check_generalized_requests()
    case ("windows")
      call check_windows()
    case ("files")
      call check_files()
    case ("spawning")
      call check_spawning()
    case ("child")
      call be_a_child()
#if defined(WITH_F08)
    case ("f08")
      call check_generics()
      call check_random_sections()
      call check_copied_sections()
      call check_partitioned_sections()
      call check_sections_in_windows()
    case ("temporary")
      call pass_a_temporary()
    case ("refusals")
      call check_refused_sections()
#endif
    case default
      EXPECT(.false.)
    end select
  end do
  call finish_checks()
end program
