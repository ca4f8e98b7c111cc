# SLUICE_FIND(LIST, DEBIAN-PACKAGE, HEADER, [VARIABLE, LIBRARIES, EXPRESSION])
# Looks for HEADER, and sets VARIABLE to LIBRARIES if EXPRESSION links against them. If not, adds
# DEBIAN-PACKAGE to the shell variable LIST, so that one message can name all that is missing.
AC_DEFUN([SLUICE_FIND], [
  m4_ifval([$4], [
    AC_ARG_VAR([$4], [linker flags for $3 (default: $5)])
    : "${$4=$5}"
    AC_MSG_CHECKING([for $3 and $$4])
    sluice_saved_LIBS=$LIBS
    LIBS="$$4 $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$3>]], [[$6;]])],
                   [sluice_found=yes], [sluice_found=no])
    LIBS=$sluice_saved_LIBS
  ], [
    AC_MSG_CHECKING([for $3])
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if !__has_include(<$3>)
#error missing
#endif
]])], [sluice_found=yes], [sluice_found=no])
  ])
  AC_MSG_RESULT([$sluice_found])
  AS_IF([test "$sluice_found" = no], [AS_VAR_APPEND([$1], [" $2"])])
])

# SLUICE_OPTIONAL(NAME, CONDITIONAL, CHECKS, [WHAT = NAME])
# Adds --enable-NAME. By default the part is built if CHECKS leave missing_NAME empty.
AC_DEFUN([SLUICE_OPTIONAL], [
  AC_ARG_ENABLE([$1],
    [AS_HELP_STRING([--enable-$1],
                    [build the ]m4_default([$4], [$1])[ (default: if their libraries are found)])],
    [], [enable_$1=auto])
  missing_$1=
  AS_IF([test "$enable_$1" != no], [
    $3
    AS_IF([test -z "$missing_$1"], [enable_$1=yes],
          [test "$enable_$1" = yes],
          [AC_MSG_ERROR([--enable-$1 needs the Debian packages$missing_$1])],
          [enable_$1="no (they need the Debian packages$missing_$1)"])
  ])
  AM_CONDITIONAL([$2], [test "$enable_$1" = yes])
])
