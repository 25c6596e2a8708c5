import com.fasterxml.jackson.databind.ObjectMapper;
import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.apache.catalina.LifecycleException;

/** The books example in Tomcat. Takes the port, and reads the pool's settings from "database". */
public final class TomcatBooks extends HttpServlet {
    public record Book(int id, String title, int copies) {}

    public record About(String service, int version) {}

    private static final String ONE = "SELECT id, title, copies FROM books WHERE id = ?";
    private static final String PAGE =
            "SELECT id, title, copies FROM books WHERE id > ? ORDER BY id LIMIT 20";

    private final HikariDataSource pool = new HikariDataSource(new HikariConfig("database"));
    private final ObjectMapper json = new ObjectMapper();

    /** Runs the statement once for each of `count` ids. */
    private List<Book> query(String sql, int first, int count) throws ServletException {
        List<Book> books = new ArrayList<>();
        try (var db = pool.getConnection(); var statement = db.prepareStatement(sql)) {
            for (int id = first; id < first + count; id++) {
                statement.setInt(1, id);
                try (var rows = statement.executeQuery()) {
                    while (rows.next())
                        books.add(new Book(rows.getInt(1), rows.getString(2), rows.getInt(3)));
                }
            }
        } catch (SQLException failure) {
            throw new ServletException(failure);
        }
        return books;
    }

    private static void escape(String text, StringBuilder page) {
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            switch (c) {
                case '&' -> page.append("&amp;");
                case '<' -> page.append("&lt;");
                case '>' -> page.append("&gt;");
                case '"' -> page.append("&quot;");
                case '\'' -> page.append("&#39;");
                default -> page.append(c);
            }
        }
    }

    private byte[] table(int after) throws ServletException {
        var page = new StringBuilder("<!DOCTYPE html><title>Books</title><table>\n");
        for (Book book : query(PAGE, after, 1)) {
            escape(book.title(), page.append("<tr><td>").append(book.id()).append("<td>"));
            page.append("<td>").append(book.copies()).append('\n');
        }
        return page.append("</table>\n").toString().getBytes(StandardCharsets.UTF_8);
    }

    private Object value(String[] path, HttpServletRequest request) throws ServletException {
        if (path[1].equals("about"))
            return new About("books", 1);
        int id = Integer.parseInt(path[1]);
        return path.length == 2 ? query(ONE, id, 1).get(0)
                : query(ONE, id, Math.min(100, Integer.parseInt(request.getParameter("count"))));
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException, ServletException {
        String[] path = request.getRequestURI().split("/");
        boolean isTable = path[1].equals("table");
        byte[] body = isTable ? table(Integer.parseInt(request.getParameter("after")))
                : json.writeValueAsBytes(value(path, request));
        response.setContentType(isTable ? "text/html; charset=utf-8" : "application/json");
        response.setContentLength(body.length);
        response.getOutputStream().write(body);
    }

    public static void main(String[] arguments) throws LifecycleException {
        TomcatHello.serve(Integer.parseInt(arguments[0]), new TomcatBooks(), "/");
    }
}
