import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.api.*;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;
import org.apache.thrift.transport.TSocket;

/**
 * Serves the Hive Metastore on the class path, on Derby, and runs the commands that
 * catalogs_rig_test.go describes through Hive's own client. Its usual launcher would listen
 * on all addresses in version 2.
 */
public class Metastore {
    static final String PACKAGE = "org.apache.hadoop.hive.metastore.";

    static Object make(String name, Object... arguments) throws Exception {
        for (var constructor : Class.forName(name).getConstructors()) {
            if (constructor.getParameterCount() == arguments.length) {
                return constructor.newInstance(arguments);
            }
        }
        throw new NoSuchMethodException(name);
    }

    static ThriftHiveMetastore.Iface handler(boolean old, String dir) throws Exception {
        var conf = (Configuration) (old ? make("org.apache.hadoop.hive.conf.HiveConf")
                : Class.forName(PACKAGE + "conf.MetastoreConf").getMethod("newMetastoreConf").invoke(null));
        conf.set("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true");
        conf.set("datanucleus.schema.autoCreateAll", "true");
        conf.set("hive.metastore.schema.verification", "false");
        conf.set("hive.metastore.warehouse.dir", "file:" + dir + "/warehouse");
        conf.set("metastore.expression.proxy", PACKAGE + "DefaultPartitionExpressionProxy");
        conf.set("metastore.task.threads.always", PACKAGE + "events.EventCleanerTask");
        Object base = old ? make(PACKAGE + "HiveMetaStore$HMSHandler", "test", conf, false) : make(PACKAGE + "HMSHandler", "test", conf);
        for (var method : Class.forName(PACKAGE + (old ? "RetryingHMSHandler" : "HMSHandlerProxyFactory")).getMethods()) {
            if (method.getName().equals("getProxy")) {
                return (ThriftHiveMetastore.Iface) method.invoke(null, conf, base, false);
            }
        }
        throw new NoSuchMethodException("getProxy");
    }

    public static void main(String[] args) throws Exception {
        var processor = new ThriftHiveMetastore.Processor<>(handler(args[0].equals("2"), args[1]));
        var socket = new TServerSocket(new InetSocketAddress("127.0.0.1", 0));
        new Thread(new TThreadPoolServer(new TThreadPoolServer.Args(socket).processor(processor))::serve).start();
        int port = socket.getServerSocket().getLocalPort();
        var transport = new TSocket("127.0.0.1", port);
        transport.open();
        var client = new ThriftHiveMetastore.Client(new TBinaryProtocol(transport));
        System.out.println("> thrift://127.0.0.1:" + port);
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                System.out.println("> " + run(client, line.split("\t")));
            } catch (Exception e) {
                System.out.println("> " + (e instanceof NoSuchObjectException ? "missing" : "failed: " + e));
            }
        }
        Runtime.getRuntime().halt(0);
    }

    static String run(ThriftHiveMetastore.Client client, String[] words) throws Exception {
        String command = words[0], schema = words[1], name = words[2];
        if (command.equals("create")) {
            create(client, schema, name, words[3], words[4]);
            return "ok";
        }
        Table table = client.get_table_req(new GetTableRequest(schema, name)).getTable();
        switch (command) {
            case "drop" -> client.drop_table(schema, name, table.getTableType().equals("EXTERNAL_TABLE"));
            case "annotate" -> {
                table.putToParameters("comment", "note");
                table.putToParameters("team", "sales");
                table.getSd().getCols().forEach(c -> c.setComment(c.getName().equals("price") ? "net" : null));
                table.setOwner("ada");
                client.alter_table(schema, name, table);
            }
            default -> {
                List<String> columns = new ArrayList<>(), notes = new ArrayList<>();
                notes.addAll(List.of("" + table.getParameters().get("comment"), "" + table.getParameters().get("team"), table.getOwner()));
                for (FieldSchema c : table.getSd().getCols()) {
                    columns.add(c.getName() + " " + c.getType());
                    if (c.getComment() != null) {
                        notes.add(c.getComment());
                    }
                }
                return String.join("\t", table.getTableType(), table.getSd().getLocation(), String.join(";", columns), String.join(" ", notes));
            }
        }
        return "ok";
    }

    static void create(ThriftHiveMetastore.Client client, String schema, String name, String kind, String location) throws Exception {
        if (!client.get_all_databases().contains(schema)) {
            client.create_database(new Database(schema, null, null, Map.of()));
        }
        var storage = new StorageDescriptor();
        storage.setCols(List.of(new FieldSchema("col", "array<string>", null)));
        storage.setSerdeInfo(new SerDeInfo(null, "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", new HashMap<>()));
        var table = new Table();
        table.setDbName(schema);
        table.setTableName(name);
        table.setOwner("someone");
        table.setPartitionKeys(List.of());
        table.setSd(storage);
        table.setTableType(kind.equals("view") ? "VIRTUAL_VIEW" : "EXTERNAL_TABLE");
        if (!kind.equals("view")) {
            storage.setLocation("file:" + location);
            table.putToParameters("EXTERNAL", "TRUE");
            table.putToParameters("spark.sql.sources.provider", kind);
        }
        client.create_table(table);
    }
}
