import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Objects;
import java.util.StringJoiner;

/** Usage: java Client LIBRARY TABLE */
public class Client {
    public static void main(String[] arguments) throws SQLException {
        String library = arguments[0], table = arguments[1];
        try (Connection db = open(library)) {
            show(db, "SELECT shard_id, generation, in_memory_bytes FROM lance_sstables(?)", table);
            show(db, "SELECT bit, name, supported FROM lance_feature_flags(?)", table);
            insert(db, table);
            show(db, "SELECT lance_flush(?)", "events");
        }
    }

    static Connection open(String library) throws SQLException {
        var db = DriverManager.getConnection("jdbc:sqlite::memory:?enable_load_extension=true");
        try (PreparedStatement load = db.prepareStatement("SELECT load_extension(?)")) {
            load.setString(1, library);
            load.execute();
        }
        return db;
    }

    static void insert(Connection db, String table) throws SQLException {
        try (Statement create = db.createStatement()) {
            String quoted = table.replace("'", "''");
            create.execute("CREATE VIRTUAL TABLE events USING lance_memtable('" + quoted + "')");
        }
        try (var insert = db.prepareStatement("INSERT INTO events(event_id, kind) VALUES (?, ?)")) {
            insert.setLong(1, 900001);
            insert.setString(2, "click");
            insert.executeUpdate();
        }
    }

    static void show(Connection db, String sql, String parameter) throws SQLException {
        try (PreparedStatement query = db.prepareStatement(sql)) {
            query.setString(1, parameter);
            ResultSet rows = query.executeQuery();
            while (rows.next()) {
                StringJoiner line = new StringJoiner("|");
                for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                    line.add(Objects.toString(rows.getObject(i), "NULL"));
                }
                System.out.println(line);
            }
        }
    }
}
