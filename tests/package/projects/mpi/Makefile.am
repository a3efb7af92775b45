bin_PROGRAMS = app
app_SOURCES = sum.c
