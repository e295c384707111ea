import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/**
 * Serves Iceberg's REST servlet at host:port, with the catalog properties that follow as name=value. Iceberg's own
 * launcher would listen on every interface.
 */
public class Catalog {
  public static void main(String[] args) throws Exception {
    // SQLite takes one writer at a time.
    Map<String, String> properties = new HashMap<>(Map.of("clients", "1", "jdbc.strict-mode", "true", "jdbc.schema-version", "V1"));
    for (int i = 1; i < args.length; i++) {
      String[] pair = args[i].split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    JdbcCatalog catalog = new JdbcCatalog();
    catalog.setConf(new Configuration());
    catalog.initialize("outside", properties);

    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    String[] address = args[0].split(":");
    Server server = new Server(new InetSocketAddress(address[0], Integer.parseInt(address[1])));
    server.setHandler(context);
    server.start();
    server.join();
  }
}
