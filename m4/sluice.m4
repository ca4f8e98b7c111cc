# SLUICE_NEED(WHAT, DEBIAN-PACKAGE, PROLOGUE, [VARIABLE, LIBRARIES, EXPRESSION])
# PROLOGUE must compile, and EXPRESSION link against LIBRARIES, which VARIABLE is then set to. What
# is missing is only noted, so that one message can name it all.
AC_DEFUN([SLUICE_NEED], [
  AC_MSG_CHECKING([for $1])
  sluice_saved_LIBS=$LIBS
  m4_ifval([$4], [
    AC_ARG_VAR([$4], [linker flags for $1 (default: $5)])
    : "${$4=$5}"
    LIBS="$$4 $LIBS"
  ])
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[$3]], [[$6;]])], [AC_MSG_RESULT([yes])], [
    AC_MSG_RESULT([no])
    missing="${missing:+$missing, }$1"
    missing_packages="$missing_packages $2"
  ])
  LIBS=$sluice_saved_LIBS
])

# SLUICE_NEED_HEADER(WHAT, DEBIAN-PACKAGE, HEADER, CONDITION)
# For a library of headers alone, whose version the preprocessor can test.
AC_DEFUN([SLUICE_NEED_HEADER], [SLUICE_NEED([$1], [$2], [
#include <$3>
#if !($4)
#error too old
#endif
])])

# SLUICE_STOP_IF_MISSING(WHO, [HINT])
AC_DEFUN([SLUICE_STOP_IF_MISSING], [AS_IF([test -n "$missing"], [AC_MSG_ERROR([$1 needs $missing.
To get what is missing, $(how_to_install $missing_packages)$2])])])

# SLUICE_OPTIONAL(NAME, CONDITIONAL, CHECKS, [WHAT = NAME])
# Adds --enable-NAME. By default the part is built if CHECKS find nothing missing.
AC_DEFUN([SLUICE_OPTIONAL], [
  AC_ARG_ENABLE([$1],
    [AS_HELP_STRING([--enable-$1],
                    [build the ]m4_default([$4], [$1])[ (default: if their libraries are found)])],
    [], [enable_$1=auto])
  AS_IF([test "$enable_$1" != no], [
    missing= missing_packages=
    $3
    AS_IF([test "$enable_$1" = yes], [SLUICE_STOP_IF_MISSING([--enable-$1])])
    enable_$1=yes
    test -z "$missing" || enable_$1="no (they need $missing; $(how_to_install $missing_packages))"
  ])
  AM_CONDITIONAL([$2], [test "$enable_$1" = yes])
])
