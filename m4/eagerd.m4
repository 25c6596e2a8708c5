# EG_FIND_LIBRARY(VARIABLE, HEADER, LIBRARY, FUNCTION)
# Sets VARIABLE_LIBS if the header and the library are both there.
AC_DEFUN([EG_FIND_LIBRARY], [
  $1_LIBS=
  AC_CHECK_HEADER([$2], [AC_CHECK_LIB([$3], [$4], [$1_LIBS=-l$3])])
  AC_SUBST([$1_LIBS])
])

# EG_REQUIRE_LIBRARY(VARIABLE, HEADER, LIBRARY, FUNCTION, DEBIAN_PACKAGE)
AC_DEFUN([EG_REQUIRE_LIBRARY], [
  EG_FIND_LIBRARY([$1], [$2], [$3], [$4])
  AS_IF([test -z "$$1_LIBS"],
        [AC_MSG_ERROR([lib$3 or its header $2 is missing; on Debian, install $5])])
])

# EG_FIND_APR_UTIL
# Like EG_FIND_LIBRARY, and sets APR_UTIL_CPPFLAGS: only APR's own scripts know its headers' folder.
AC_DEFUN([EG_FIND_APR_UTIL], [
  APR_UTIL_CPPFLAGS=
  for eg_script in apr-1-config apu-1-config; do
    eg_folder=`$eg_script --includedir 2>/dev/null` && test "$eg_folder" != /usr/include &&
      APR_UTIL_CPPFLAGS="$APR_UTIL_CPPFLAGS -isystem $eg_folder"
  done
  eg_saved_cppflags=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS -D_GNU_SOURCE $APR_UTIL_CPPFLAGS"
  EG_FIND_LIBRARY([APR_UTIL], [apr_md5.h], [aprutil-1], [apr_siphash24])
  CPPFLAGS=$eg_saved_cppflags
  AC_SUBST([APR_UTIL_CPPFLAGS])
])

# EG_FIND_LIBPQ
# Like EG_FIND_LIBRARY, and sets LIBPQ_CPPFLAGS from pg_config.
AC_DEFUN([EG_FIND_LIBPQ], [
  LIBPQ_CPPFLAGS=
  eg_folder=`pg_config --includedir 2>/dev/null` && test "$eg_folder" != /usr/include &&
    LIBPQ_CPPFLAGS="-isystem $eg_folder"
  eg_saved_cppflags=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $LIBPQ_CPPFLAGS"
  EG_FIND_LIBRARY([LIBPQ], [libpq-fe.h], [pq], [PQconnectdbParams])
  CPPFLAGS=$eg_saved_cppflags
  AC_SUBST([LIBPQ_CPPFLAGS])
])

# EG_REQUIRE_GLIBC(MAJOR, MINOR)
# uClibc defines __GLIBC__ too.
AC_DEFUN([EG_REQUIRE_GLIBC], [
  AC_MSG_CHECKING([for glibc $1.$2 or later])
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#include <features.h>
#if !defined __GLIBC__ || defined __UCLIBC__ || __GLIBC__ * 1000 + __GLIBC_MINOR__ < $1 * 1000 + $2
#error
#endif
]])], [AC_MSG_RESULT([yes])], [
    AC_MSG_RESULT([no])
    AC_MSG_ERROR(m4_normalize([eagerd needs glibc $1.$2 or later, and $CC builds for an older one
      or for another C library, such as musl; use a distribution with glibc, such as Debian 12]))])
])
