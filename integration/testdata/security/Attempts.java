import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerTokenCallback;
import org.apache.kafka.common.serialization.StringSerializer;

/** Reads attempts to produce as JSON, and prints the error of each. */
public class Attempts {
    static final String SECURITY = "org.apache.kafka.common.security.";

    public static void main(String[] args) throws Exception {
        var json = new ObjectMapper();
        var outcomes = new TreeMap<String, String>();
        for (JsonNode attempt : json.readTree(System.in)) {
            String name = attempt.get("Name").asText();
            var producer = new KafkaProducer<>(properties(attempt), new StringSerializer(), new StringSerializer());
            try {
                producer.send(new ProducerRecord<>(attempt.get("Topic").asText(), json.writeValueAsString(Map.of("attempt", name)))).get();
                outcomes.put(name, "");
            } catch (Exception e) {
                outcomes.put(name, e + " " + e.getCause().getCause());
            }
            producer.close(Duration.ZERO);
        }
        System.out.write(json.writeValueAsBytes(outcomes));
        System.out.flush();
    }

    static Properties properties(JsonNode attempt) throws Exception {
        var p = new Properties();
        p.put("bootstrap.servers", attempt.get("Address").asText());
        p.put("ssl.truststore.type", "PEM");
        p.put("ssl.truststore.location", attempt.get("CA").asText());
        if (attempt.get("Hopeless").asBoolean()) {
            p.put("max.block.ms", "1500");
        }
        if (!attempt.get("Certificate").asText().isEmpty()) {
            p.put("ssl.keystore.type", "PEM");
            p.put("ssl.keystore.certificate.chain", Files.readString(Path.of(attempt.get("Certificate").asText())));
            p.put("ssl.keystore.key", Files.readString(Path.of(attempt.get("Key").asText())));
        }
        String mechanism = attempt.get("Mechanism").asText(), issuer = attempt.get("Issuer").asText();
        p.put("security.protocol", mechanism.isEmpty() ? "SSL" : "SASL_SSL");
        if (mechanism.isEmpty()) {
            return p;
        }
        p.put("sasl.mechanism", mechanism);
        String module = "oauthbearer.OAuthBearerLoginModule", options;
        if (!issuer.isEmpty()) {
            System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls", issuer + "/token");
            p.put("sasl.oauthbearer.token.endpoint.url", issuer + "/token");
            p.put("sasl.login.callback.handler.class", SECURITY + "oauthbearer.OAuthBearerLoginCallbackHandler");
            options = "clientId=\"robot\" clientSecret=\"any\"";
        } else if (mechanism.equals("OAUTHBEARER")) {
            p.put("sasl.login.callback.handler.class", GivenToken.class);
            options = "token=" + attempt.get("Token");
        } else {
            module = mechanism.equals("PLAIN") ? "plain.PlainLoginModule" : "scram.ScramLoginModule";
            options = "username=" + attempt.get("User") + " password=" + attempt.get("Password");
        }
        p.put("sasl.jaas.config", SECURITY + module + " required " + options + ";");
        return p;
    }

    /** Presents a token without looking into it, so that the server is the one to refuse it. */
    public static class GivenToken implements AuthenticateCallbackHandler {
        record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs) implements OAuthBearerToken {}

        String token;

        public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {
            token = (String) entries.get(0).getOptions().get("token");
        }

        public void handle(Callback[] callbacks) {
            if (callbacks[0] instanceof OAuthBearerTokenCallback callback) {
                callback.token(new Token(token, Set.of(), System.currentTimeMillis() + 3_600_000, "robot", null));
            }
        }

        public void close() {}
    }
}
