ringrun_add_part(ringrun_tuning_rules SOURCES rules.cpp LINKS ringrun_bench ringrun_tuning)
ringrun_add_mode(SOURCES mode.cpp synth_process.cpp trials.cpp LINKS ringrun_tuning_rules)
