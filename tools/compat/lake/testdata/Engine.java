import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.RewriteFiles;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.rest.RESTCatalog;

/**
 * Does to a table what a query engine does. The arguments are the table's name, catalog properties as name=value, and
 * commands.
 */
public class Engine {
  public static void main(String[] args) throws Exception {
    List<String> rest = List.of(args).subList(1, args.length);
    Map<String, String> properties = new HashMap<>();
    rest.stream().map(arg -> arg.split("=", 2)).filter(pair -> pair.length == 2).forEach(pair -> properties.put(pair[0], pair[1]));
    try (RESTCatalog catalog = new RESTCatalog()) {
      catalog.initialize("lake", properties);
      for (String command : rest.stream().filter(arg -> !arg.contains("=")).toList()) {
        Table table = catalog.loadTable(TableIdentifier.parse(args[0]));
        switch (command) {
          case "rows" -> printRows(table);
          case "plan" -> printPlan(table);
          case "rewrite" -> rewrite(table);
          case "expire" -> table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
          default -> throw new IllegalArgumentException(command);
        }
      }
    }
  }

  static void printRows(Table table) throws Exception {
    try (var rows = IcebergGenerics.read(table).build()) {
      for (Record row : rows) {
        Record kafka = (Record) row.getField("kafka");
        ByteBuffer value = (ByteBuffer) ((Record) row.getField("val")).getField("__raw__");
        System.out.println(kafka.getField("partition") + "/" + kafka.getField("offset") + "=" + StandardCharsets.UTF_8.decode(value));
      }
    }
  }

  /** Prints how many files the statistics leave for the first record of partition 0. */
  static void printPlan(Table table) throws Exception {
    var filter = Expressions.and(Expressions.equal("kafka.partition", 0), Expressions.equal("kafka.offset", 0L));
    int files = 0;
    try (var tasks = table.newScan().filter(filter).planFiles()) {
      for (FileScanTask task : tasks) {
        files++;
      }
    }
    System.out.println(files);
  }

  /** Replaces all data files by one, in the period of the first. */
  static void rewrite(Table table) throws Exception {
    RewriteFiles rewrite = table.newRewrite().validateFromSnapshot(table.currentSnapshot().snapshotId());
    DataFile first = null;
    try (var tasks = table.newScan().planFiles()) {
      for (FileScanTask task : tasks) {
        first = first == null ? task.file() : first;
        rewrite.deleteFile(task.file());
      }
    }
    DataWriter<Record> writer =
        Parquet.writeData(table.io().newOutputFile(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet")))
            .forTable(table)
            .withSpec(table.specs().get(first.specId()))
            .withPartition(first.partition())
            .createWriterFunc(GenericParquetWriter::create)
            .build();
    try (writer;
        var rows = IcebergGenerics.read(table).build()) {
      rows.forEach(writer::write);
    }
    rewrite.addFile(writer.toDataFile()).commit();
  }
}
