/* nghttp2's callbacks. */
#pragma once

#include <nghttp2/nghttp2.h>

/* They take the session as their user data. NULL when memory runs out. */
const nghttp2_session_callbacks *session_callbacks(void);
