ringrun_add_pytest(bench FILES test_bench.py test_compare.py test_tune.py SLOW)
ringrun_add_unit_test(tuning_rules_test SOURCES tuning_rules_test.cpp LINKS ringrun_tuning_rules)
ringrun_add_pytest(tuned_schedules FILES test_tuned_schedules.py SLOW)
add_library(corrupt_results MODULE corrupt_results.cpp)
ringrun_configure(corrupt_results)
target_link_libraries(corrupt_results PRIVATE ringrun ${CMAKE_DL_LIBS})
set_target_properties(corrupt_results PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
