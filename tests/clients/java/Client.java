import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Objects;
import java.util.StringJoiner;

/** Usage: java Client LIBRARY TABLE NEW_TABLE */
public class Client {
    public static void main(String[] arguments) throws SQLException {
        String library = arguments[0], table = arguments[1];
        try (Connection db = open(library)) {
            show(db, "SELECT shard_id, generation, in_memory_bytes FROM lance_sstables(?)", table);
            show(db, "SELECT bit, name, supported FROM lance_feature_flags(?)", table);
            insert(db, table);
            show(db, "SELECT lance_flush(?)", "events");
            createAndCompact(db, arguments[2]);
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

    static void createAndCompact(Connection db, String table) throws SQLException {
        String quoted = table.replace("'", "''");
        try (Statement statement = db.createStatement()) {
            String columns = "id INTEGER PRIMARY KEY, body TEXT";
            statement.executeQuery("SELECT lance_create('" + quoted + "', '" + columns + "')").close();
            statement.execute("CREATE VIRTUAL TABLE docs USING lance('" + quoted + "')");
            statement.execute("INSERT INTO docs VALUES (1, 'first'), (2, 'second')");
            statement.executeQuery("SELECT lance_flush('docs')").close();
        }
        show(db, "SELECT id, body FROM docs ORDER BY id");
        show(db, "SELECT lance_compact(?)", table);
    }

    static void show(Connection db, String sql, String... parameters) throws SQLException {
        try (PreparedStatement query = db.prepareStatement(sql)) {
            for (int i = 0; i < parameters.length; i++) {
                query.setString(i + 1, parameters[i]);
            }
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
