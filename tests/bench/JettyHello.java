import java.io.IOException;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.handler.AbstractHandler;
import org.eclipse.jetty.util.thread.QueuedThreadPool;

/** Jetty with one handler. Takes the port. */
public final class JettyHello extends AbstractHandler {
    @Override
    public void handle(String path, Request base, HttpServletRequest request,
            HttpServletResponse response) throws IOException {
        byte[] body = Replies.to(path, request.getQueryString());
        response.setContentType(Replies.TYPE);
        response.setContentLength(body.length);
        response.getOutputStream().write(body);
        base.setHandled(true);
    }

    public static void main(String[] arguments) throws Exception {
        // The acceptor and the selector come out of the pool, which leaves 200 for handlers.
        Server server = new Server(new QueuedThreadPool(202));
        ServerConnector connector = new ServerConnector(server, 1, 1);
        connector.setHost("127.0.0.1");
        connector.setPort(Integer.parseInt(arguments[0]));
        connector.setAcceptQueueSize(4096);
        connector.setIdleTimeout(75_000);
        server.addConnector(connector);
        server.setHandler(new JettyHello());
        server.start();
        server.join();
    }
}
