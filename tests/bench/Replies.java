import java.io.InterruptedIOException;
import java.nio.charset.StandardCharsets;

/** What Tomcat and Jetty answer to /hello and /sleep?ms=N, as eagerd's example does. */
final class Replies {
    static final String TYPE = "text/plain; charset=utf-8";
    private static final byte[] HELLO = "Hello, World!".getBytes(StandardCharsets.UTF_8);

    static byte[] to(String path, String query) throws InterruptedIOException {
        if (!path.equals("/sleep"))
            return HELLO;
        long ms = Long.parseLong(query.substring("ms=".length()));
        try {
            Thread.sleep(ms);
        } catch (InterruptedException stopping) {
            throw new InterruptedIOException();
        }
        return ("Slept " + ms + " ms\n").getBytes(StandardCharsets.UTF_8);
    }
}
