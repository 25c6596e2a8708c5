import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.apache.catalina.Context;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.startup.Tomcat;
import org.apache.coyote.http11.Http11NioProtocol;

/** An embedded Tomcat with one servlet. Takes the port. */
public final class TomcatHello extends HttpServlet {
    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        byte[] body = Replies.to(request.getRequestURI(), request.getQueryString());
        response.setContentType(Replies.TYPE);
        response.setContentLength(body.length);
        response.getOutputStream().write(body);
    }

    static void serve(int port, HttpServlet servlet, String... paths) throws LifecycleException {
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(port);
        var protocol = (Http11NioProtocol) tomcat.getConnector().getProtocolHandler();
        protocol.setAddress(java.net.InetAddress.getLoopbackAddress());
        protocol.setAcceptCount(4096);
        protocol.setMaxThreads(200);
        protocol.setMaxKeepAliveRequests(-1);
        protocol.setKeepAliveTimeout(75_000);

        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "only", servlet);
        for (String path : paths)
            context.addServletMappingDecoded(path, "only");
        tomcat.start();
        tomcat.getServer().await();
    }

    public static void main(String[] arguments) throws LifecycleException {
        serve(Integer.parseInt(arguments[0]), new TomcatHello(), "/hello", "/sleep");
    }
}
