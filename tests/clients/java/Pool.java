import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import javax.sql.DataSource;
import org.sqlite.SQLiteErrorCode;
import org.sqlite.SQLiteException;

/**
 * Usage: java Pool LIBRARY DATABASE REQUESTS
 *
 * <p>Does what orders_app.py does, from threads that share a pool, and prints the late orders.
 */
public class Pool {
    static final int WORKERS = 4;

    public static void main(String[] arguments) throws Exception {
        String library = arguments[0], database = arguments[1];
        HikariConfig config = new HikariConfig();
        config.setJdbcUrl("jdbc:sqlite:" + database + "?enable_load_extension=true&busy_timeout=60000");
        config.setConnectionInitSql("SELECT load_extension('" + library.replace("'", "''") + "')");
        ExecutorService threads = Executors.newFixedThreadPool(WORKERS);
        try (HikariDataSource pool = new HikariDataSource(config)) {
            List<Callable<String>> requests = new ArrayList<>();
            for (int i = 0; i < Integer.parseInt(arguments[2]); i++) {
                int batch = i;
                requests.add(() -> settle(pool, batch));
            }
            for (Future<String> late : threads.invokeAll(requests)) {
                System.out.println(late.get());
            }
        } finally {
            threads.shutdown();
        }
    }

    static String settle(DataSource pool, int batch) throws SQLException {
        int first = 3 * batch + 1;
        LocalDateTime placed = LocalDateTime.of(2026, 3, 4, 10, 0).plusMinutes(batch);
        String[] prices = {"4.50", "9.75", "100.25"};
        try (Connection db = pool.getConnection()) {
            db.setAutoCommit(false);
            for (int place = 0; place < prices.length; place++) {
                run(db, "INSERT INTO orders(id, batch, placed, price) VALUES (?, ?, ?, ?)",
                    first + place, batch, placed.plusSeconds(place), new BigDecimal(prices[place]));
            }
            run(db, "UPDATE orders SET state = 'paid' WHERE batch = ? AND price > ?",
                batch, new BigDecimal("9.5"));
            run(db, "DELETE FROM orders WHERE batch = ? AND price < ?", batch, 5);
            run(db, "UPDATE orders SET price = price + 1 WHERE id = 0");
            db.commit();
        }
        try (Connection db = pool.getConnection()) {
            try {
                run(db, "INSERT INTO orders(id) VALUES (?)", first + 1);
                return "a duplicate was taken";
            } catch (SQLiteException refusal) {
                if (refusal.getResultCode() != SQLiteErrorCode.SQLITE_CONSTRAINT_PRIMARYKEY) {
                    throw refusal;
                }
            }
            return run(db, "SELECT group_concat(id) FROM orders WHERE batch = ? AND placed > ?",
                       batch, placed.plusSeconds(1));
        }
    }

    /** Gives the first value of a query, and otherwise null. */
    static String run(Connection db, String sql, Object... parameters) throws SQLException {
        try (PreparedStatement statement = db.prepareStatement(sql)) {
            for (int i = 0; i < parameters.length; i++) {
                statement.setObject(i + 1, parameters[i]);
            }
            ResultSet rows = statement.execute() ? statement.getResultSet() : null;
            return rows != null && rows.next() ? rows.getString(1) : null;
        }
    }
}
