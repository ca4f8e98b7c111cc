cli_sources = \
  src/cli/bmi.cpp src/cli/bmi.hpp \
  src/cli/child.cpp src/cli/child.hpp \
  src/cli/environment.cpp src/cli/environment.hpp \
  src/cli/fabric.cpp src/cli/fabric.hpp \
  src/cli/failure.hpp \
  src/cli/files.cpp src/cli/files.hpp \
  src/cli/libraries.cpp src/cli/libraries.hpp \
  src/cli/listening.cpp src/cli/listening.hpp \
  src/cli/output.cpp src/cli/output.hpp \
  src/cli/program.cpp src/cli/program.hpp \
  src/cli/strings.hpp \
  src/cli/units.cpp src/cli/units.hpp \
  src/cli/words.hpp \
  src/cli/perf/channel.cpp src/cli/perf/channel.hpp \
  src/cli/perf/exercise.cpp src/cli/perf/exercise.hpp \
  src/cli/perf/perf.cpp src/cli/perf/perf.hpp \
  src/cli/perf/settings.hpp \
  src/cli/perf/table.cpp src/cli/perf/table.hpp \
  src/cli/perf/trial.cpp src/cli/perf/trial.hpp

cli_stress_sources = \
  src/cli/stress/board.cpp src/cli/stress/board.hpp \
  src/cli/stress/client.cpp \
  src/cli/stress/conversation.cpp src/cli/stress/conversation.hpp \
  src/cli/stress/faults.cpp src/cli/stress/faults.hpp \
  src/cli/stress/histogram.hpp \
  src/cli/stress/job.cpp src/cli/stress/job.hpp \
  src/cli/stress/layout.cpp src/cli/stress/layout.hpp \
  src/cli/stress/ledger.cpp src/cli/stress/ledger.hpp \
  src/cli/stress/link_faults.cpp src/cli/stress/link_faults.hpp \
  src/cli/stress/member.cpp src/cli/stress/member.hpp \
  src/cli/stress/pattern.cpp src/cli/stress/pattern.hpp \
  src/cli/stress/process.cpp src/cli/stress/process.hpp \
  src/cli/stress/quarantine.cpp src/cli/stress/quarantine.hpp \
  src/cli/stress/random.hpp \
  src/cli/stress/report.cpp src/cli/stress/report.hpp \
  src/cli/stress/result.hpp \
  src/cli/stress/server.cpp \
  src/cli/stress/settings.hpp \
  src/cli/stress/stress.cpp src/cli/stress/stress.hpp \
  src/cli/stress/supervisor.cpp src/cli/stress/supervisor.hpp \
  src/cli/stress/worker.cpp src/cli/stress/worker.hpp

cli_run_sources = \
  src/cli/run/run.cpp src/cli/run/run.hpp \
  src/cli/run/elf_file.cpp src/cli/run/elf_file.hpp \
  src/cli/run/outlook.cpp src/cli/run/outlook.hpp

cli_doctor_sources = \
  src/cli/doctor/admission.cpp \
  src/cli/doctor/aliases.cpp src/cli/doctor/aliases.hpp \
  src/cli/doctor/checks.hpp \
  src/cli/doctor/config.cpp src/cli/doctor/config.hpp \
  src/cli/doctor/directives.cpp src/cli/doctor/directives.hpp \
  src/cli/doctor/doctor.cpp src/cli/doctor/doctor.hpp \
  src/cli/doctor/endpoint.cpp src/cli/doctor/endpoint.hpp \
  src/cli/doctor/host.cpp \
  src/cli/doctor/peer.cpp \
  src/cli/doctor/process.cpp \
  src/cli/doctor/report.cpp src/cli/doctor/report.hpp \
  src/cli/doctor/sections.cpp src/cli/doctor/sections.hpp \
  src/cli/doctor/server_config.cpp \
  src/cli/doctor/subnets.cpp \
  src/cli/doctor/system.cpp \
  src/cli/doctor/tab_file.cpp \
  src/cli/doctor/text_file.cpp src/cli/doctor/text_file.hpp \
  src/cli/doctor/trials.cpp

cli_stat_sources = \
  src/cli/keygen.cpp src/cli/keygen.hpp \
  src/cli/live_options.cpp src/cli/live_options.hpp \
  src/cli/option_list.cpp src/cli/option_list.hpp \
  src/cli/stat/faults.cpp src/cli/stat/faults.hpp \
  src/cli/stat/formats.hpp \
  src/cli/stat/histogram_sample.hpp \
  src/cli/stat/page.cpp \
  src/cli/stat/period.cpp src/cli/stat/period.hpp \
  src/cli/stat/processes.cpp src/cli/stat/processes.hpp \
  src/cli/stat/prometheus.cpp \
  src/cli/stat/sample.cpp src/cli/stat/sample.hpp \
  src/cli/stat/stat.cpp src/cli/stat/stat.hpp

cli_json_sources = \
  src/cli/doctor/cluster.cpp \
  src/cli/doctor/report_json.cpp \
  src/cli/json.cpp \
  src/cli/json.hpp \
  src/cli/stat/json.cpp

EXTRA_DIST += $(cli_doctor_sources) $(cli_json_sources) $(cli_stat_sources)
EXTRA_DIST += $(cli_sources) $(cli_run_sources) $(cli_stress_sources)

# Everything but the command line, so that tests can link it.
noinst_LTLIBRARIES += libcli.la
nodist_libcli_la_SOURCES = units/cli.cpp units/cli_run.cpp units/cli_stress.cpp \
  units/cli_doctor.cpp units/cli_json.cpp units/cli_stat.cpp
# Doctor drives an engine of its own, to see what the method's tables do not show.
libcli_la_LIBADD = libengine.la $(RDMACM_LIBS) $(VERBS_LIBS)

bin_PROGRAMS += sluice
sluice_SOURCES = src/cli/main.cpp src/cli/flags.hpp src/cli/help_formatter.hpp
sluice_LDADD = libcli.la libsluice-bmi.la libsluice.la
# Finds the libraries from where it lies, so that an installed tree can be moved.
sluice_LDFLAGS = -Wl,-rpath,'$$ORIGIN/$(shell realpath -ms --relative-to='$(bindir)' '$(libdir)')'
