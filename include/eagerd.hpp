/* eagerd.hpp: eagerd.h for C++20, with a wrapper that keeps exceptions from reaching the server.
 *
 *     #include <eagerd.hpp>
 *     #include <string>
 *
 *     static int twice(eg_request *req) {
 *         return eg_textf(req, 200, "%ld", 2L * std::stoi(eg_path_param(req, "n"))); // may throw
 *     }
 *
 *     static int init(eg_mount *mount) {
 *         return eg_route(mount, "GET /{n}", eg::guarded<twice>);
 *     }
 *
 *     EG_MODULE(twice, .init = eg::guarded<init>);
 */
#ifndef EAGERD_HPP
#define EAGERD_HPP

#include <eagerd.h>

#include <cstdio>
#include <cstdlib>
#include <cxxabi.h>
#include <exception>
#include <type_traits>
#include <typeinfo>

namespace eg {
namespace detail {

/* Describes the exception that is being handled. It works when memory has run out too. */
struct exception_text {
    char text[1024];

    explicit exception_text(const char *what) {
        const std::type_info *type = abi::__cxa_current_exception_type();
        const char *mangled = type ? type->name() : "of another language";
        char *name = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
        std::snprintf(text, sizeof text, "uncaught exception %s%s%s", name ? name : mangled,
                      what ? ": " : "", what ? what : "");
        std::free(name);
    }
};

template <typename... Rest> eg_request *request_among(eg_request *req, Rest...) {
    return req;
}

template <typename... Arguments> eg_request *request_among(Arguments...) {
    return nullptr;
}

template <typename Result> Result fail(eg_request *req, const char *what) {
    exception_text cause(what);
    if constexpr (std::is_same_v<Result, int>) {
        if (req)
            return eg_error(req, 500, "%s", cause.text);
    }
    eg_log(req, EG_LOG_ERROR, "%s", cause.text);
    if constexpr (std::is_same_v<Result, int>)
        return -1;
    else if constexpr (std::is_same_v<Result, const char *>)
        return "the module has thrown an exception"; /* NULL from a check means success */
    else
        return Result();
}

template <auto function, typename Result, typename... Arguments>
Result call(Arguments... arguments) {
    try {
        return function(arguments...);
    } catch (const std::exception &exception) {
        return fail<Result>(request_among(arguments...), exception.what());
#ifdef __GLIBCXX__
    } catch (const abi::__forced_unwind &) { /* pthread_exit and cancellation must go on */
        throw;
#endif
    } catch (...) {
        return fail<Result>(request_among(arguments...), nullptr);
    }
}

template <auto function, typename Result, typename... Arguments>
constexpr auto wrap(Result (*)(Arguments...)) {
    return &call<function, Result, Arguments...>;
}

} // namespace detail

/* Wraps `function`, which is any callback of the eagerd headers or a lambda without captures, in a
 * function of the same type. If `function` throws, the wrapper logs the exception's type and
 * what(), and then fails as that kind of callback does:
 *
 *     a handler, a filter or a provider          the client gets 500
 *     start, init, a job's run, any other int    returns -1, which fails the deploy or the task
 *     thread_init, any other pointer             returns NULL
 *     a check or a rule's apply                  refuses the config */
template <auto function> inline constexpr auto guarded = detail::wrap<function>(+function);

} // namespace eg

#endif
