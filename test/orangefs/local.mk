# scripts/test-orangefs builds and runs these, since they need an installed OrangeFS.
EXTRA_DIST += test/orangefs
