import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints what JsonConverter writes, a line each: a key, and a row with base64 decimals, with numeric ones, and of nulls. */
public class Envelopes {
    static final SchemaBuilder row = SchemaBuilder.struct().name("shop.Order");
    static final Map<String, Object> values = new HashMap<>();

    static void add(String name, SchemaBuilder schema, Object value) {
        row.field(name, schema.optional().build());
        values.put(name, value);
    }

    static SchemaBuilder debezium(SchemaBuilder carrier, String name) {
        return carrier.name("io.debezium." + name);
    }

    static void print(String decimals, Schema schema, Object value) {
        try (var converter = new JsonConverter()) {
            converter.configure(Map.of("decimal.format", decimals, "replace.null.with.default", false), false);
            System.out.writeBytes(converter.fromConnectData("orders", schema, value));
            System.out.println();
        }
    }

    public static void main(String[] args) {
        add("tiny", SchemaBuilder.int8(), (byte) -128);
        add("small", SchemaBuilder.int16(), (short) 32767);
        add("medium", SchemaBuilder.int32().defaultValue(7), Integer.MIN_VALUE);
        add("large", SchemaBuilder.int64(), Long.MAX_VALUE);
        add("single", SchemaBuilder.float32(), 1.5f);
        add("twice", SchemaBuilder.float64(), 1e100);
        add("flag", SchemaBuilder.bool(), true);
        add("text", SchemaBuilder.string(), "caf\u00e9");
        add("raw", SchemaBuilder.bytes(), "hello".getBytes(StandardCharsets.UTF_8));
        add("price", Decimal.builder(2).parameter("connect.decimal.precision", "9"), new BigDecimal("-123.45"));
        add("wide", Decimal.builder(10), new BigDecimal("1234567890123456789012345678.0123456789"));
        add("day", org.apache.kafka.connect.data.Date.builder(), new java.util.Date(19753 * 86400_000L));
        add("clock", Time.builder(), new java.util.Date(45_296_789));
        add("instant", Timestamp.builder(), new java.util.Date(-1));
        add("d_day", debezium(SchemaBuilder.int32(), "time.Date"), -1);
        add("d_time", debezium(SchemaBuilder.int32(), "time.Time"), 1);
        add("d_micro_time", debezium(SchemaBuilder.int64(), "time.MicroTime"), 2L);
        add("d_nano_time", debezium(SchemaBuilder.int64(), "time.NanoTime"), 3000L);
        add("d_millis", debezium(SchemaBuilder.int64(), "time.Timestamp"), 1500L);
        add("d_micros", debezium(SchemaBuilder.int64(), "time.MicroTimestamp"), 1706702400123456L);
        add("d_nanos", debezium(SchemaBuilder.int64(), "time.NanoTimestamp"), 1706702400123456789L);
        add("d_zoned", debezium(SchemaBuilder.string(), "time.ZonedTimestamp"), "2024-01-31T12:00:00.25+02:00");
        add("d_iso", debezium(SchemaBuilder.string(), "time.IsoTimestamp"), "2024-01-31T12:00:00Z");
        add("d_json", debezium(SchemaBuilder.string(), "data.Json"), "{\"a\":1}");
        add("d_year", debezium(SchemaBuilder.int32(), "time.Year"), 2024);
        var variable = debezium(SchemaBuilder.struct(), "data.VariableScaleDecimal")
            .field("scale", Schema.INT32_SCHEMA).field("value", Schema.BYTES_SCHEMA).optional().build();
        row.field("d_variable", variable);
        values.put("d_variable", new Struct(variable).put("scale", 3).put("value", new byte[] {0x30, 0x39}));
        add("prices", SchemaBuilder.array(Decimal.schema(1)), List.of(new BigDecimal("0.5")));
        add("by_name", SchemaBuilder.map(Schema.STRING_SCHEMA, Schema.INT32_SCHEMA), Map.of("a", 1));
        add("by_number", SchemaBuilder.map(Schema.INT32_SCHEMA, Decimal.schema(1)), Map.of(7, new BigDecimal("2.5")));

        var schema = row.build();
        var full = new Struct(schema);
        values.forEach(full::put);
        print("base64", Schema.INT64_SCHEMA, 42L);
        print("base64", schema, full);
        print("numeric", schema, full);
        print("base64", schema, new Struct(schema));
    }
}
