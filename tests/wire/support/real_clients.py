"""The HTTP clients of Java, Node and Python, and curl. Each `post_with_` function sends `size` zero
bytes to each URL in turn, and returns the responses as "STATUS BODY"."""
import json
import urllib.error
import urllib.request

import certificates
from harness import curl, program, run

JAVA = """
import java.io.*;
import java.net.*;
import java.net.http.*;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import javax.net.ssl.*;

class Post {
    public static void main(String[] words) throws Exception {
        var trusted = KeyStore.getInstance("PKCS12");
        trusted.load(null, null);
        trusted.setCertificateEntry("root", CertificateFactory.getInstance("X.509")
            .generateCertificate(new FileInputStream(words[0])));
        var trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(trusted);
        var tls = SSLContext.getInstance("TLS");
        tls.init(null, trust.getTrustManagers(), null);
        SSLContext.setDefault(tls);

        var client = words[1].equals("HttpClient") ? HttpClient.newHttpClient() : null;
        var body = new byte[Integer.parseInt(words[2])];
        for (int i = 3; i < words.length; i++)
            System.out.println((client != null ? post(client, words[i], body)
                                               : post(new URL(words[i]), body)).trim());
    }

    static String post(HttpClient client, String url, byte[] body) throws Exception {
        var reply = client.send(HttpRequest.newBuilder(URI.create(url))
            .POST(HttpRequest.BodyPublishers.ofByteArray(body)).build(),
            HttpResponse.BodyHandlers.ofString());
        return reply.statusCode() + " " + reply.body();
    }

    static String post(URL url, byte[] body) throws Exception {
        var connection = (HttpURLConnection) url.openConnection(Proxy.NO_PROXY);
        connection.setDoOutput(true);
        connection.getOutputStream().write(body);
        int status = connection.getResponseCode();
        var reply = status < 400 ? connection.getInputStream() : connection.getErrorStream();
        return status + " " + new String(reply.readAllBytes());
    }
}
"""

NODE_HTTP2 = """
const [size, ...urls] = process.argv.slice(1);
const session = require("http2").connect(new URL(urls[0]).origin);
for (const url of urls) {
    const path = url.slice(new URL(url).origin.length);
    const stream = session.request({":method": "POST", ":path": path, "content-length": size});
    stream.end(Buffer.alloc(Number(size)));
    const [head] = await require("events").once(stream, "response");
    let text = "";
    stream.on("data", piece => text += piece);
    await require("events").once(stream, "close");
    console.log(head[":status"], text.trim());
}
session.destroy();
"""


def output_of(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def node(script, *arguments):
    """The lines that a script prints. It may use await."""
    return output_of(program("node"), "-e", f"(async () => {{{script}}})()", *arguments,
                     env={"NODE_EXTRA_CA_CERTS": str(certificates.root().path)})


def java(kind, folder, size, urls):
    (folder / "Post.java").write_text(JAVA)
    return output_of(program("java"), "-XX:TieredStopAtLevel=1", folder / "Post.java",
                     certificates.root().path, kind, size, *urls)


def post_with_java_http_client(folder, size, urls):
    return java("HttpClient", folder, size, urls)


def post_with_java_url_connection(folder, size, urls):
    return java("HttpURLConnection", folder, size, urls)


def post_with_node_http2(_, size, urls):
    return node(NODE_HTTP2, size, *urls)


def post_with_curl(folder, size, urls, *options):
    (folder / "body").write_bytes(bytes(size))
    replies = [curl(url, "--data-binary", f"@{folder}/body", *options) for url in urls]
    return [f"{status} {text.strip()}" for status, _, text in replies]


def post_with_urllib(_, size, urls):
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=certificates.context()))

    def post(url):
        try:
            reply = opener.open(url, bytes(size))
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return f"{reply.status} {reply.read().decode().strip()}"
    return [post(url) for url in urls]


def post_with_chromium(browser, size, urls):
    """From a page of the same server."""
    return [browser.evaluate(f"""fetch({json.dumps(url)},
        {{method: "POST", body: new Blob([new Uint8Array({size})])}})
        .then(async reply => reply.status + " " + (await reply.text()).trim())""") for url in urls]
