AC_PREREQ([2.69])
AC_INIT([Sluice], [0.1.0], [], [sluice])
AC_CONFIG_SRCDIR([include/sluice.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
AC_LANG([C++])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
