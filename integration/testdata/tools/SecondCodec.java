import java.io.*;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.*;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.message.*;
import org.apache.kafka.common.protocol.*;
import org.apache.kafka.common.protocol.types.*;

/**
 * HOST PORT TOPIC BATCH: sends each version of each request that the server advertises and this
 * kafka-clients knows, and decodes the answer with Kafka's own classes. BATCH is in base64.
 * Requests are filled in from Kafka's schemas, so new ones need no code here.
 * Prints "answered KEY VERSION ANSWER" for each.
 */
public class SecondCodec {
    static String host, topic;
    static int port;
    static byte[] batch;
    static InitProducerIdResponseData producer = new InitProducerIdResponseData();

    public static void main(String[] args) throws Exception {
        host = args[0];
        port = Integer.parseInt(args[1]);
        batch = Base64.getDecoder().decode(args[3]);
        var versions = (ApiVersionsResponseData) call(ApiMessageType.API_VERSIONS, (short) 0);
        var apis = new ArrayList<>(versions.apiKeys());
        apis.sort(Comparator.comparing(api -> api.apiKey()));
        // The second name is illegal, for the answers that carry errors.
        for (String name : List.of(args[2], "no/such")) {
            topic = name;
            for (var api : apis) {
                ApiMessageType type = ApiMessageType.fromApiKey(api.apiKey());
                short first = (short) Math.max(api.minVersion(), type.lowestSupportedVersion());
                for (short version = first; version <= Math.min(api.maxVersion(), type.highestSupportedVersion(true)); version++) {
                    try {
                        ApiMessage answer = call(type, version);
                        if (answer instanceof InitProducerIdResponseData id) {
                            producer = id;
                        }
                        System.out.println("answered " + api.apiKey() + " " + version + " " + answer);
                    } catch (Exception e) {
                        throw new Exception(type + " version " + version + " for topic " + topic, e);
                    }
                }
            }
        }
    }

    static ApiMessage call(ApiMessageType type, short version) throws IOException {
        ByteBuffer filled = ByteBuffer.allocate(1 << 16);
        fill(filled, type.requestSchemas()[version], "", type, version);
        ApiMessage request = type.newRequest();
        request.read(new ByteBufferAccessor(filled.flip()), version);
        var header = new RequestHeaderData().setRequestApiKey(type.apiKey()).setRequestApiVersion(version).setCorrelationId(77).setClientId("codec");
        byte[] head = encode(header, type.requestHeaderVersion(version)), body = encode(request, version);

        ByteBuffer answer;
        try (Socket socket = new Socket(host, port)) {
            socket.setSoTimeout(60_000);
            int size = head.length + body.length;
            socket.getOutputStream().write(ByteBuffer.allocate(4 + size).putInt(size).put(head).put(body).array());
            var in = new DataInputStream(socket.getInputStream());
            answer = ByteBuffer.allocate(in.readInt());
            in.readFully(answer.array());
        }
        require(new ResponseHeaderData(new ByteBufferAccessor(answer), type.responseHeaderVersion(version)).correlationId() == 77, "wrong correlation id");
        // This answer has a null struct, which in Kafka 3 only the generated class below can read.
        if (type != ApiMessageType.CONSUMER_GROUP_HEARTBEAT) {
            refuseUnknownTags(type.responseSchemas()[version].read(answer.duplicate()));
        }
        ApiMessage response = type.newResponse();
        response.read(new ByteBufferAccessor(answer), version);
        require(!answer.hasRemaining(), answer.remaining() + " bytes are left over after " + response);
        return response;
    }

    static byte[] encode(Message message, short version) {
        var cache = new ObjectSerializationCache();
        ByteBuffer buffer = ByteBuffer.allocate(message.size(cache, version));
        message.write(new ByteBufferAccessor(buffer), cache, version);
        return buffer.array();
    }

    /** Gives each array one element, and each field a value that the server can act on. */
    static void fill(ByteBuffer out, Type field, String name, ApiMessageType api, short version) {
        if (field instanceof Schema schema) {
            for (BoundField inner : schema.fields()) {
                fill(out, inner.def.type, name + "." + inner.def.name, api, version);
            }
        } else if (field instanceof TaggedFields) {
            out.put((byte) 0);
        } else if (field.isArray()) {
            int count = name.matches(".*(assignments|filters|configuration_keys)") ? 0 : 1;
            if (field instanceof CompactArrayOf) {
                out.put((byte) (count + 1));
            } else {
                out.putInt(count);
            }
            if (count > 0) {
                fill(out, field.arrayElementType().get(), name, api, version);
            }
        } else {
            String kind = field.toString();
            long number = number(name, api, version);
            switch (kind.replaceAll("COMPACT_|NULLABLE_", "")) {
                case "BOOLEAN" -> field.write(out, !name.endsWith("validate_only"));
                case "INT8" -> field.write(out, (byte) number);
                case "INT16" -> field.write(out, (short) number);
                case "INT32" -> field.write(out, (int) number);
                case "INT64" -> field.write(out, number);
                case "UUID" -> field.write(out, Uuid.ZERO_UUID);
                case "STRING" -> field.write(out, text(name, api, version));
                case "BYTES", "RECORDS" -> (kind.contains("COMPACT") ? Type.COMPACT_BYTES : Type.BYTES).write(out, ByteBuffer.wrap(batch));
                default -> throw new IllegalStateException("no value for " + name + " of type " + kind);
            }
        }
    }

    static long number(String name, ApiMessageType api, short version) {
        boolean fresh = api == ApiMessageType.INIT_PRODUCER_ID;
        return switch (name.substring(name.lastIndexOf('.') + 1).replace("v3_and_below_", "")) {
            case "acks", "replica_id", "duration_filter" -> -1;
            case "timeout_ms", "transaction_timeout_ms" -> 60_000;
            case "num_partitions", "replication_factor", "key_type" -> 1;
            case "resource_type" -> 2;
            case "count" -> 2 + version;
            case "producer_id" -> fresh ? -1 : producer.producerId();
            case "producer_epoch" -> fresh ? -1 : producer.producerEpoch();
            default -> 0;
        };
    }

    static String text(String name, ApiMessageType api, short version) {
        if (name.endsWith("configs.name")) return "cleanup.policy";
        if (name.endsWith("configs.value")) return "compact";
        if (name.endsWith("mechanism")) return "PLAIN";
        if (name.endsWith("pattern")) return ".*";
        return api == ApiMessageType.CREATE_TOPICS || api == ApiMessageType.DELETE_TOPICS ? topic + "-" + version : topic;
    }

    static void refuseUnknownTags(Object value) {
        require(!(value instanceof RawTaggedField), "a tagged field that this version lacks");
        if (value instanceof Struct struct) {
            for (BoundField field : struct.schema().fields()) refuseUnknownTags(struct.get(field));
        } else if (value instanceof Object[] array) {
            for (Object element : array) refuseUnknownTags(element);
        } else if (value instanceof Map<?, ?> tags) {
            for (Object tag : tags.values()) refuseUnknownTags(tag);
        }
    }

    static void require(boolean condition, String otherwise) {
        if (!condition) throw new IllegalStateException(otherwise);
    }
}
