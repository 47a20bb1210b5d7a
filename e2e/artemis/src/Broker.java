import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.DivertConfiguration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.config.impl.SecurityConfiguration;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.core.settings.impl.DiskFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.PageFullMessagePolicy;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;
import org.apache.activemq.artemis.spi.core.security.jaas.InVMLoginModule;

/** Runs Artemis. Its arguments are a folder that holds server.pem, an address, an address for TLS, and a list of prefixes. */
public final class Broker {
  private Broker() {}

  public static void main(String[] args) throws Exception {
    var config = new ConfigurationImpl();
    config.setBrokerInstance(Path.of(args[0]).toFile());
    // Tests kill the broker but not the machine, so what it has written survives without fsync.
    config.setJournalType(JournalType.NIO).setJournalDatasync(false).setJMXManagementEnabled(false).setMessageExpiryScanPeriod(500);
    config.addAcceptorConfiguration("plain", "tcp://" + args[1] + "?protocols=CORE,AMQP");
    config.addAcceptorConfiguration("tls", "tcp://" + args[2] + "?protocols=AMQP;sslEnabled=true;keyStoreType=PEM;keyStorePath="
        + Path.of(args[0], "server.pem"));

    // As in a new broker, queues are created on first use, and all addresses share one dead letter address, even that itself.
    config.addAddressSetting("#", deadLettersTo("DLQ").setAutoDeleteQueues(false).setAutoDeleteAddresses(false));
    config.addQueueConfiguration(QueueConfiguration.of("DLQ").setRoutingType(RoutingType.ANYCAST));
    // Each test has a prefix with an error queue of its own.
    for (String test : args[3].split(",")) {
      config.addAddressSetting(test + ".#", deadLettersTo(test + ".dead").setMaxDeliveryAttempts(2));
      config.addAddressSetting(test + ".dead", new AddressSettings().setMaxDeliveryAttempts(AddressSettings.DEFAULT_MAX_DELIVERY_ATTEMPTS));
      config.addQueueConfiguration(QueueConfiguration.of(test + ".dead").setRoutingType(RoutingType.ANYCAST));
    }

    // The dead letters of these addresses get a queue for each, such as DLQ.split.orders.
    config.addAddressSetting("split.#", deadLettersTo("split-dead").setMaxDeliveryAttempts(2).setAutoCreateDeadLetterResources(true));

    // These queues would lose a repost, or hide what became of it.
    var losing = Map.of(
        "diverted", new AddressSettings(),
        "filtered", new AddressSettings(),
        "unread", deadLettersTo("elsewhere"),
        "expiring", new AddressSettings().setExpiryDelay(3_600_000L).setExpiryAddress(SimpleString.of("elsewhere")),
        "full", new AddressSettings().setAddressFullMessagePolicy(AddressFullMessagePolicy.DROP),
        "pages", new AddressSettings().setPageLimitMessages(9L).setPageFullMessagePolicy(PageFullMessagePolicy.DROP),
        "disk", new AddressSettings().setDiskFullMessagePolicy(DiskFullMessagePolicy.DROP));
    losing.forEach((name, settings) -> config.addAddressSetting("losing." + name, settings)
        .addQueueConfiguration(QueueConfiguration.of("losing." + name).setRoutingType(RoutingType.ANYCAST)));
    config.addDivertConfiguration(divert("all", "losing.diverted").setExclusive(true));
    config.addDivertConfiguration(divert("urgent", "losing.filtered").setExclusive(true).setFilterString("urgent = 'yes'"));
    config.addDivertConfiguration(divert("copies", "losing.filtered"));

    var users = new SecurityConfiguration();
    for (String user : Set.of("admin", "reader")) {
      users.addUser(user, "jms-s3cr3t");
      users.addRole(user, user);
    }
    config.putSecurityRoles("#", Set.of(
        new Role("admin", true, true, true, true, true, true, true, true, true, true, true, true),
        new Role("reader", false, true, false, false, false, false, false, false, false, false, false, false)));
    var security = new ActiveMQJAASSecurityManager(InVMLoginModule.class.getName(), users);
    new EmbeddedActiveMQ().setConfiguration(config).setSecurityManager(security).start();
    System.out.println("ready");
    Thread.currentThread().join();
  }

  private static DivertConfiguration divert(String name, String address) {
    return new DivertConfiguration().setName(name).setAddress(address).setForwardingAddress("losing.full");
  }

  private static AddressSettings deadLettersTo(String name) {
    return new AddressSettings().setDeadLetterAddress(SimpleString.of(name)).setExpiryAddress(SimpleString.of(name));
  }
}
