EXTRA_DIST += packaging/sluice.conf.in packaging/sluice-stat.service.in packaging/sluice.spec \
  packaging/sluice.rpmlintrc \
  $(addprefix debian/,changelog control copyright libsluice-dev.install libsluice0.install \
    not-installed rules sluice.docs sluice.install sluice.lintian-overrides sluice.triggers \
    sluice-orangefs.install source/format)

serverdropindir = $(dropindir)/orangefs-server.service.d
clientdropindir = $(dropindir)/orangefs-client.service.d
serverdropin_DATA = packaging/sluice.conf
clientdropin_DATA = packaging/sluice.conf

monitoringdir = $(pkgdatadir)/monitoring
dist_monitoring_DATA = packaging/sluice-alerts.yml packaging/sluice-stat.timer
monitoring_DATA = packaging/sluice-stat.service

packaging/sluice.conf: packaging/sluice.conf.in
packaging/sluice-stat.service: packaging/sluice-stat.service.in
packaging/sluice.conf packaging/sluice-stat.service: Makefile
	$(AM_V_GEN)$(MKDIR_P) packaging && \
	  sed 's|@libdir[@]|$(libdir)|; s|@bindir[@]|$(bindir)|' $(srcdir)/$@.in >$@
CLEANFILES += packaging/sluice.conf packaging/sluice-stat.service

# A tarball that is made from a tarball passes its libraries on.
dist-hook:
	if test -d $(srcdir)/bundled; then cp -R $(srcdir)/bundled $(distdir)/; \
	else $(srcdir)/scripts/bundle $(distdir)/bundled; fi
