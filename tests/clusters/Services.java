import java.nio.charset.StandardCharsets;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.errors.InvalidConfigurationException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Broker plugins that refuse what managed services are documented to refuse. */
public class Services {
    /** The start of a topic's name says which service the broker plays. */
    public static class Policy implements CreateTopicPolicy {
        static final Set<String> MSK_SERVERLESS = Set.of("cleanup.policy", "compression.type", "max.message.bytes",
            "message.timestamp.difference.max.ms", "message.timestamp.type", "retention.bytes", "retention.ms");

        public void validate(RequestMetadata request) {
            String service = request.topic().split("[.-]")[0];
            request.configs().forEach((name, value) -> {
                if (service.equals("confluent") && name.equals("segment.bytes") && Long.parseLong(value) < 52_428_800)
                    throw new PolicyViolationException("segment.bytes must be at least 52428800");
                if (service.equals("msk") && !MSK_SERVERLESS.contains(name))
                    throw new InvalidConfigurationException(name + " is not configurable");
                if (service.equals("redpanda") && Set.of("segment.ms", "delete.retention.ms").contains(name))
                    throw new InvalidConfigurationException(name + " is not supported");
                if (service.equals("bank") && name.equals("retention.ms") && value.equals("-1")
                        && !request.topic().endsWith("control"))
                    throw new PolicyViolationException("retention.ms must have a limit");
            });
            if (service.equals("bank") && !request.configs().containsKey("min.insync.replicas"))
                throw new PolicyViolationException("min.insync.replicas must be set");
        }

        public void configure(Map<String, ?> configs) {}

        public void close() {}
    }

    /** Takes a token that is a presigned URL for the test's key and region, until it expires. It checks no signature. */
    public static class IamTokens implements AuthenticateCallbackHandler {
        record Token(String value, long lifetimeMs, Set<String> scope, String principalName, Long startTimeMs)
            implements OAuthBearerToken {}

        public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
            for (Callback callback : callbacks) {
                if (!(callback instanceof OAuthBearerValidatorCallback asked)) throw new UnsupportedCallbackException(callback);
                String url = new String(Base64.getUrlDecoder().decode(asked.tokenValue()), StandardCharsets.UTF_8);
                Map<String, String> query = Arrays.stream(url.split("\\?")[1].split("&"))
                    .map(pair -> pair.split("=")).collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
                long signedAt = LocalDateTime.parse(query.get("X-Amz-Date"), DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmss'Z'"))
                    .toEpochSecond(ZoneOffset.UTC);
                long expiresAt = 1000 * (signedAt + Long.parseLong(query.get("X-Amz-Expires")));
                boolean isOurs = query.get("X-Amz-Credential").matches("MADEUP%2F\\d+%2Feu-west-1%2Fkafka-cluster%2F.*");
                if (isOurs && expiresAt > System.currentTimeMillis())
                    asked.token(new Token(asked.tokenValue(), expiresAt, Set.of(), "shield", null));
                else
                    asked.error("invalid_token", null, null);
            }
        }

        public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {}

        public void close() {}
    }
}
