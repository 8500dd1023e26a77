import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.kafka.tools.AclCommand;
import org.apache.kafka.tools.ConfigCommand;

/** Runs Kafka's own ACL or configuration tool on each line of a file, in one JVM and not twenty. */
public class Acls {
    public static void main(String[] args) throws Exception {
        for (String line : Files.readAllLines(Path.of(args[0]))) {
            if (line.contains("--add-config")) {
                ConfigCommand.main(line.split(" "));
            } else {
                AclCommand.main(line.split(" "));
            }
        }
    }
}
