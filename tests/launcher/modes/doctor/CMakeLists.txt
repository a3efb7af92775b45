ringrun_add_unit_test(doctor_test SOURCES doctor_test.cpp LINKS ringrun_doctor)
ringrun_add_pytest(doctor FILES test_doctor.py SLOW)
