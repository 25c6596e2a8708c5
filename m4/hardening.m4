# EG_TRY_HARDENING(COMPILE_FLAGS, LINK_FLAGS, PROLOGUE, IF_THEY_WORK, IF_NOT)
# Flags that only draw a warning have no effect, so that counts as a failure. The user's own come
# after them, as they do in the build. The program has a buffer to guard and an address to relocate.
AC_DEFUN([EG_TRY_HARDENING], [
  AC_MSG_CHECKING([whether to harden with m4_normalize([$1 $2])])
  eg_saved_cppflags=$CPPFLAGS eg_saved_cflags=$CFLAGS eg_saved_ldflags=$LDFLAGS
  CPPFLAGS= CFLAGS="$1 $eg_saved_cppflags $CFLAGS -Werror"
  LDFLAGS="-Wl,--fatal-warnings $2 $LDFLAGS"
  AC_LINK_IFELSE([AC_LANG_SOURCE([[
#include <stdio.h>
$3
int main(void) {
    char line[8192];
    return fgets(line, sizeof line, stdin) && puts("a") > 0;
}
]])], [eg_works=yes], [eg_works=no])
  CPPFLAGS=$eg_saved_cppflags CFLAGS=$eg_saved_cflags LDFLAGS=$eg_saved_ldflags
  AC_MSG_RESULT([$eg_works])
  AS_IF([test $eg_works = yes], [$4], [$5])
])

# EG_FORTIFY
# Sets HARDENING_CPPFLAGS to the highest level that takes effect, and none does without optimising.
# A level that the user or the compiler has chosen stays. A sanitizer does not see the calls that
# fortifying replaces.
AC_DEFUN([EG_FORTIFY], [
  AC_MSG_CHECKING([whether _FORTIFY_SOURCE is left to configure])
  AS_CASE(["$CC $CPPFLAGS $CFLAGS"], [*-fsanitize=* | *_FORTIFY_SOURCE*], [eg_is_open=no],
          [AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#ifdef _FORTIFY_SOURCE
#error
#endif
]])], [eg_is_open=yes], [eg_is_open=no])])
  AC_MSG_RESULT([$eg_is_open])
  for eg_level in 3 2; do
    test $eg_is_open = yes || break
    EG_TRY_HARDENING([-D_FORTIFY_SOURCE=$eg_level], [], [
#if !defined __OPTIMIZE__ || __USE_FORTIFY_LEVEL != _FORTIFY_SOURCE
#error
#endif
], [HARDENING_CPPFLAGS=-D_FORTIFY_SOURCE=$eg_level eg_is_open=no])
  done
])

# EG_HARDEN
# Sets HARDENING_CPPFLAGS, HARDENING_CFLAGS and HARDENING_LDFLAGS, and for programs PIE_LDFLAGS.
# libtool puts -fPIC in the place of -fPIE for a library.
AC_DEFUN([EG_HARDEN], [
  AC_ARG_ENABLE([hardening], [AS_HELP_STRING([--disable-hardening],
    [add no flags for stack protection, _FORTIFY_SOURCE, PIE, RELRO and the like])])
  HARDENING_CPPFLAGS= HARDENING_CFLAGS= HARDENING_LDFLAGS= PIE_LDFLAGS=
  AS_IF([test "$enable_hardening" != no], [
    for eg_flag in -fstack-protector-strong -fstack-clash-protection -fcf-protection; do
      EG_TRY_HARDENING([$eg_flag], [], [], [HARDENING_CFLAGS="$HARDENING_CFLAGS $eg_flag"])
    done
    EG_TRY_HARDENING([-fPIE], [-pie], [],
                     [HARDENING_CFLAGS="$HARDENING_CFLAGS -fPIE" PIE_LDFLAGS=-pie])
    for eg_flag in -Wl,-z,relro -Wl,-z,now -Wl,-z,noexecstack; do
      EG_TRY_HARDENING([], [$eg_flag], [], [HARDENING_LDFLAGS="$HARDENING_LDFLAGS $eg_flag"])
    done
    EG_FORTIFY
  ])
  AC_SUBST([HARDENING_CPPFLAGS])
  AC_SUBST([HARDENING_CFLAGS])
  AC_SUBST([HARDENING_LDFLAGS])
  AC_SUBST([PIE_LDFLAGS])
])
