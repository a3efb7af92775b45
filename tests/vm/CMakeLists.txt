# One run for every test_*.py here, so that the guests boot once.
ringrun_add_pytest(vm_tests SLOW SERIAL FILES .)
