/* The lists of httpd's modules and directives. Each list is one string of names separated by
 * spaces. A name that ends with '*' matches every name with that prefix. */
#include "config/syntax/httpd_names.h"

#include "base/list.h"
#include "eagerd.h"

#include <string.h>

struct name {
    const char *text;
    size_t size;
};

struct row {
    const char *names, *text;
};

static bool is_listed(const char *list, struct name name) {
    for (size_t size; *list; list += size + (list[size] == ' ')) {
        size = strcspn(list, " ");
        bool is_prefix = list[size - 1] == '*';
        if ((is_prefix ? name.size >= size - 1 : name.size == size) &&
            eg_strncasecmp(list, name.text, size - is_prefix) == 0)
            return true;
    }
    return false;
}

/* The text of the first row that lists the name; or NULL. */
static const char *look_up(const struct row *rows, size_t count, struct name name) {
    for (size_t i = 0; i < count; i++)
        if (is_listed(rows[i].names, name))
            return rows[i].text;
    return NULL;
}

/* ---- Modules ---- */

static const char BUILT_IN[] =
    "core http http_core http_core.c core.c so unixd log_config alias reqtimeout authz_core "
    "authz_host ssl http2 filter";

static const struct row REPLACED[] = {
    {"auth_basic authn_core authn_file authz_user", "auth_basic"},
    {"dir mime", "static"},
    {"deflate", "deflate"},
    {"headers", "headers"},
    {"remoteip", "remoteip"},
    {"status", "status"},
};

static const char UNSUPPORTED[] =
    "access_compat actions allowmethods asis auth_* authn_* authnz_* authz_* autoindex brotli "
    "bucketeer buffer cache cache_disk cache_socache case_filter case_filter_in cern_meta cgi cgid "
    "charset_lite data dav dav_* dbd dialup dumpio echo env expires ext_filter file_cache "
    "heartbeat "
    "heartmonitor ident imagemap include info lbmethod_* ldap util_ldap.c log_debug log_forensic "
    "logio lua macro md mime_magic mpm_* event.c prefork.c worker.c negotiation proxy proxy_* "
    "ratelimit reflector request rewrite sed session session_cookie session_crypto session_dbd "
    "setenvif slotmem_* socache_* speling substitute suexec unique_id userdir usertrack version "
    "vhost_alias watchdog xml2enc "
    /* Third-party modules that restrict access or run scripts. */
    "security2 security3 evasive evasive20 evasive24 qos shib mod_shib mod_shib.cpp geoip "
    "maxminddb "
    "php php5 php7 php8 fcgid fastcgi wsgi perl passenger jk";

static struct name stem_of(const char *name) {
    size_t size = strlen(name);
    if (size > 7 && eg_strcasecmp(name + size - 7, "_module") == 0)
        return (struct name){name, size - 7};
    if (size > 6 && eg_strncasecmp(name, "mod_", 4) == 0 &&
        eg_strcasecmp(name + size - 2, ".c") == 0)
        return (struct name){name + 4, size - 6};
    return (struct name){name, size};
}

bool same_module_name(const char *a, const char *b) {
    struct name first = stem_of(a), second = stem_of(b);
    return first.size == second.size && eg_strncasecmp(first.text, second.text, first.size) == 0;
}

bool httpd_module_is_built_in(const char *name) {
    return is_listed(BUILT_IN, stem_of(name));
}

const char *httpd_module_replacement(const char *name) {
    return look_up(REPLACED, array_length(REPLACED), stem_of(name));
}

bool httpd_has_module(const char *name) {
    return httpd_module_is_built_in(name) || httpd_module_replacement(name) ||
           is_listed(UNSUPPORTED, stem_of(name));
}

/* ---- Directives ---- */

/* A rewrite can hide a path, a macro can hold anything, and RemoteIP lines decide which address
 * Require sees. */
static const char ACCESS_RULES[] =
    "Require <Require* Order Allow Deny Satisfy Auth* Anonymous* <Limit <LimitExcept AllowMethods "
    "SSLRequire* SSLVerifyClient RemoteIP* Filter Redirect* RewriteRule SecRule* SecAction "
    "LuaHook* <LuaHook* Use";

static const char MAPPINGS[] = "Alias AliasMatch Script ScriptAlias* ProxyPass ProxyPassMatch "
                               "SetHandler AddHandler Action WSGIScriptAlias* JkMount";

static const struct row BUNDLED_OWNERS[] = {
    {"DocumentRoot DirectoryIndex TypesConfig AddDefaultCharset", "static"},
    {"Header", "headers"},
    {"AddOutputFilterByType SetOutputFilter DeflateCompressionLevel", "deflate"},
    {"AuthType AuthName AuthUserFile AuthBasicProvider", "auth_basic"},
    {"RemoteIPHeader RemoteIPInternalProxy RemoteIPTrustedProxy", "remoteip"},
    {"Database", "notes"},
};

static const struct row ADVICE[] = {
    {"MaxRequestWorkers MaxClients ThreadsPerChild", "eagerd has \"MaxThreads\" in its place"},
    {"MaxSpareThreads", "eagerd has \"MaxIdleTime\" in its place"},
    {"PidFile DefaultRuntimeDir", "eagerd has \"RuntimeDir\" in its place"},
    {"TransferLog GlobalLog", "eagerd has \"CustomLog\" in its place"},
    {"RedirectMatch RedirectRelative", "eagerd has \"Redirect\" in its place"},
    {"Order Allow Deny Satisfy", "eagerd has \"Require\" in its place"},
    {"StartServers ServerLimit ThreadLimit MinSpareServers MaxSpareServers MaxRequestsPerChild "
     "MaxConnectionsPerChild AsyncRequestWorkerFactor",
     "eagerd has one serving process, whose threads an <Executor> sets"},
    {"<Require* <Limit <LimitExcept AllowMethods AuthMerging",
     "eagerd has only plain Require lines, of which one must let a request in"},
    {"AuthGroupFile", "eagerd has no groups; name the users in Require user"},
    {"AuthBasicAuthoritative AuthBasicFake AuthBasicUse* AuthDigest* AuthForm* AuthDB* AuthLDAP* "
     "Authn* Authz* <Auth* Anonymous* LDAP*",
     "eagerd checks passwords only with AuthType Basic and an AuthUserFile"},
    {"SSLCA* SSLVerify* SSLRequire SSLUserName SSLOCSP*", "eagerd has no client certificates"},
    {"SSLRequireSSL", "put the <Location> in a <VirtualHost> of the https port instead"},
    {"Proxy* <Proxy* NoProxy Balancer* SSLProxy* AllowCONNECT", "eagerd has no proxy"},
    {"Rewrite* FallbackResource", "eagerd does not rewrite URLs; it has Redirect"},
    {"<Directory* <Files* <LocationMatch",
     "eagerd applies settings by a URL's path, in a <Location> without patterns"},
    {"<If <ElseIf <Else <IfFile <IfDirective <IfSection <IfVersion <Macro Use UndefMacro",
     "eagerd's only conditions are <IfDefine> and <IfModule>, and it has no macros"},
    {"Alias AliasMatch AliasPreservePath UserDir Virtual*",
     "a <Location> with SetHandler static and a DocumentRoot serves a folder"},
    {"Options DirectorySlash DirectoryIndexRedirect DirectoryCheckHandler Index* FancyIndexing "
     "AddIcon* AddAlt* AddDescription DefaultIcon HeaderName ReadmeName",
     "the static module has no such options: it never lists a folder or runs a script, and follows "
     "only links that stay in its root"},
    {"AllowOverride* AccessFileName", "eagerd never reads .htaccess; move those lines here"},
    {"AddType AddCharset AddEncoding AddLanguage Remove* ForceType DefaultType DefaultLanguage "
     "MimeMagicFile Multiviews* LanguagePriority ForceLanguagePriority",
     "the static module goes by a file's last extension, as TypesConfig lists it"},
    {"Script* CGI* Action AddHandler Suexec* SSI* XBitHack Lua* <Lua* RLimit*",
     "eagerd runs no scripts, only handler modules"},
    {"SetEnv* UnsetEnv PassEnv BrowserMatch* RequestHeader",
     "eagerd has no variables or changed headers for a request; a module's filter can set "
     "attributes"},
    {"Expires* Cache* FileETag", "eagerd has no cache; for clients', use Header set Cache-Control"},
    {"AddOutputFilter AddInputFilter SetInputFilter FilterDeclare FilterProvider FilterChain "
     "FilterProtocol FilterTrace Brotli* Substitute*",
     "eagerd's only output filter is DEFLATE, by AddOutputFilterByType or SetOutputFilter"},
    {"ServerTokens ServerSignature ServerAdmin",
     "eagerd never sends a version or an address, so leave it out"},
    {"RemoteIPProxyProtocol* RemoteIPProxiesHeader RemoteIPTrustedProxyList "
     "RemoteIPInternalProxyList",
     "the remoteip module has RemoteIPHeader, RemoteIPInternalProxy and RemoteIPTrustedProxy"},
    {"HostnameLookups EnableMMAP EnableSendfile Mutex ScoreBoardFile ExtendedStatus AcceptFilter "
     "NameVirtualHost TraceEnable ProtocolsHonorOrder BufferedLogs SendBufferSize "
     "ReceiveBufferSize MaxMemFree SSLSessionCache* SSLRandomSeed SSLCompression SSLOptions "
     "SSLPassPhraseDialog SSLUseStapling SSLStapling* SSLOpenSSLConfCmd H2Push* H2Direct H2Upgrade",
     "eagerd has no such setting, so leave it out"},
    {"AcceptPathInfo AllowEncodedSlashes MergeSlashes UseCanonical* ServerPath Protocol "
     "ProtocolEcho SSLLog* Port Error "
     "ErrorLogFormat LogMessage LoadFile ChrootDir CoreDumpDirectory LimitInternalRecursion "
     "LimitXMLRequestBody MaxRange* HttpProtocolOptions Dav* DBD* MD* <MD* Session* Cookie* "
     "DeflateFilterNote DeflateWindowSize DeflateBufferSize DeflateMemLevel DeflateInflate* "
     "SSLSessionTicketKeyFile RedisTimeout H2StreamTimeout H2MaxStreamErrors WatchdogInterval",
     "eagerd does not support it"},
};

bool is_access_rule(const char *name) {
    return is_listed(ACCESS_RULES, (struct name){name, strlen(name)});
}

bool maps_a_path(const char *name) {
    return is_listed(MAPPINGS, (struct name){name, strlen(name)});
}

const char *httpd_directive_advice(const char *name) {
    return look_up(ADVICE, array_length(ADVICE), (struct name){name, strlen(name)});
}

const char *directive_bundled_owner(const char *name) {
    return look_up(BUNDLED_OWNERS, array_length(BUNDLED_OWNERS), (struct name){name, strlen(name)});
}
