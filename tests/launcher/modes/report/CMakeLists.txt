ringrun_add_unit_test(report_test SOURCES report_test.cpp LINKS ringrun_report pugixml)
