# The conformance suite is installed, for `sluice doctor --full`.
noinst_LTLIBRARIES += test/libsoft-rig.la
test_libsoft_rig_la_SOURCES = \
  test/soft/cm_rig.cpp test/soft/cm_rig.hpp test/soft/rig.cpp test/soft/rig.hpp

suiteexecdir = $(pkglibdir)
suiteexec_PROGRAMS = test/conformance
test_conformance_SOURCES = test/soft/cm_conformance.cpp test/soft/verbs_conformance.cpp
test_conformance_LDADD = test/libsoft-rig.la $(RDMACM_LIBS) $(VERBS_LIBS) $(CONFORMANCE_LIBS)
