ringrun_add_unit_test(doctor_test SOURCES doctor_test.cpp uplinks_test.cpp
  LINKS ringrun_doctor $<TARGET_NAME_IF_EXISTS:ringrun_topology>)
target_compile_definitions(doctor_test PRIVATE RINGRUN_BUILD_SYNTH=$<BOOL:${RINGRUN_BUILD_SYNTH}>)
ringrun_add_pytest(doctor FILES test_doctor.py SLOW QUIET)
ringrun_add_pytest(fabric FILES test_fabric.py SLOW QUIET)
