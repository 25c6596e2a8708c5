# EG_SPEED
# Sets SPEED_CFLAGS to those of these flags that the compiler takes. The first spares each call into
# a library a jump. Without the second, GCC on x86 clears a struct by `rep stos`, which starts slowly.
# The third has GCC compare with a short literal, such as a method, in place.
AC_DEFUN([EG_SPEED], [
  SPEED_CFLAGS= eg_saved_cflags=$CFLAGS
  for eg_flag in -fno-plt -mstringop-strategy=libcall --param=builtin-string-cmp-inline-length=8; do
    AC_MSG_CHECKING([whether $CC takes $eg_flag])
    CFLAGS="$eg_flag $eg_saved_cflags -Werror"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[int answer;]])],
                      [eg_works=yes SPEED_CFLAGS="$SPEED_CFLAGS $eg_flag"], [eg_works=no])
    AC_MSG_RESULT([$eg_works])
  done
  CFLAGS=$eg_saved_cflags
  AC_SUBST([SPEED_CFLAGS])
])
