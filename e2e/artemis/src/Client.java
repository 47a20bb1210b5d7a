import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.Scanner;
import java.util.TreeMap;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/** Artemis' own JMS client. It takes an address and a prefetch in bytes, reads a command from each line, and answers with one. */
public final class Client implements AutoCloseable {
  /** The client compresses only what has over 100 KiB. */
  private static final String LONG_TEXT = "order ".repeat(30_000);

  private final String url;
  private final Connection connection;
  private final Session session;

  private Client(String url) throws JMSException {
    this.url = url;
    connection = new ActiveMQConnectionFactory(url).createConnection("admin", "jms-s3cr3t");
    session = connection.createSession(Session.SESSION_TRANSACTED);
    connection.start();
  }

  public static void main(String[] args) throws Exception {
    try (var client = new Client("tcp://" + args[0] + "?consumerWindowSize=" + args[1]); var lines = new Scanner(System.in)) {
      while (lines.hasNextLine()) {
        System.out.println(client.run(lines.nextLine().split("\t")));
      }
    }
  }

  @Override
  public void close() throws JMSException {
    connection.close();
  }

  /** The second word is a queue, address::queue, or topic:NAME. */
  private String run(String... words) throws JMSException {
    var name = words[1];
    Destination destination = name.startsWith("topic:") ? session.createTopic(name.substring(6)) : session.createQueue(name);
    String answer = "ok";
    switch (words[0]) {
      case "send" -> send(destination, words[2], Integer.parseInt(words[3]));
      case "compress" -> {
        try (var compressing = new Client(url + "&compressLargeMessage=true")) {
          compressing.run("send", name, words[2], words[3]);
        }
      }
      case "subscribe" -> session.createSharedDurableConsumer(session.createTopic(name), words[2], words[3]).close();
      case "unsubscribe" -> session.unsubscribe(name);
      case "receive", "fail" -> {
        try (var consumer = session.createConsumer(destination)) {
          var message = consumer.receive(120_000);
          answer = describe(message);
          if (words[0].equals("fail")) { // the broker gives up after two deliveries
            session.rollback();
            Objects.requireNonNull(consumer.receive(120_000));
            session.rollback();
          }
        }
      }
      case "peek" -> {
        try (var browser = session.createBrowser(session.createQueue(name))) {
          answer = describe((Message) browser.getEnumeration().nextElement());
        }
      }
      case "drain" -> answer = drain(destination, Integer.parseInt(words[2]));
      case "listen" -> listen(destination, name, words[2], Integer.parseInt(words[3]));
      default -> throw new IllegalArgumentException(words[0]);
    }
    session.commit();
    return answer;
  }

  /** Receives until the queue has been quiet for a second after so many different texts, and returns how many came twice. */
  private String drain(Destination destination, int count) throws JMSException {
    var seen = new HashSet<String>();
    int repeated = 0;
    try (var consumer = session.createConsumer(destination)) {
      for (Message message; (message = consumer.receive(seen.size() < count ? 120_000 : 1000)) != null; ) {
        repeated += seen.add(message.getBody(String.class)) ? 0 : 1;
        if (seen.size() % 1000 == 0) {
          session.commit();
        }
      }
    }
    return seen.size() + " different, " + repeated + " repeated";
  }

  /** Listens from now on, and fails for some time on the first messages. */
  private void listen(Destination destination, String origin, String errorQueue, int failures) throws JMSException {
    var own = connection.createSession(Session.SESSION_TRANSACTED);
    int[] left = {failures};
    var reports = own.createProducer(own.createQueue(errorQueue));
    own.createConsumer(destination).setMessageListener(new ReportingListener(own, reports, "billing", origin, message -> {
      if (left[0]-- > 0) {
        throw new UncheckedIOException("the bank is down", new IOException("connection refused"));
      }
    }));
  }

  private void send(Destination destination, String kind, int count) throws JMSException {
    try (var producer = session.createProducer(destination)) {
      for (int i = 0; i < count; i++) {
        var message = body(kind, i);
        for (var property : scalars().entrySet()) {
          message.setObjectProperty(property.getKey(), property.getValue());
        }
        message.setJMSCorrelationID(kind.equals("bytes") ? "ID:2cab24f1-0443-11f2-95d3-02fc00000001" : "call-7");
        message.setJMSReplyTo(kind.equals("map") ? session.createTopic("answers") : session.createQueue("replies"));
        message.setJMSType(kind);
        message.setStringProperty("JMSXGroupID", "customer-7");
        message.setIntProperty("JMSXGroupSeq", 3);
        if (kind.equals("duplicate")) {
          message.setStringProperty("_AMQ_DUPL_ID", "order-7");
        }
        producer.send(message, DeliveryMode.PERSISTENT, 7, kind.equals("expiring") ? 1 : 0);
        if (i % 1000 == 999) {
          session.commit();
        }
      }
    }
  }

  private static TreeMap<String, Object> scalars() {
    var all = new TreeMap<String, Object>();
    all.put("aBoolean", true);
    all.put("aByte", (byte) -1);
    all.put("aShort", (short) 300);
    all.put("anInt", 5);
    all.put("aLong", Long.MAX_VALUE);
    all.put("aFloat", 0.1f);
    all.put("aDouble", Double.NaN);
    all.put("region", "Zürich");
    all.put("empty", "");
    all.put("nothing", null);
    return all;
  }

  private Message body(String kind, int number) throws JMSException {
    switch (kind) {
      case "none":
        return session.createMessage();
      case "null-text":
        return session.createTextMessage();
      case "empty-text":
        return session.createTextMessage("");
      case "object":
        return session.createObjectMessage(new ArrayList<>(List.of("order", 7)));
      case "bytes", "empty-bytes", "large", "too-large":
        var bytes = session.createBytesMessage();
        var content = new byte[switch (kind) {
          case "bytes" -> 300;
          case "large" -> 5 << 20;
          case "too-large" -> 33 << 20;
          default -> 0;
        }];
        for (int i = 0; i < content.length; i++) {
          content[i] = (byte) (i % 251);
        }
        bytes.writeBytes(content);
        return bytes;
      case "long-text":
        return session.createTextMessage(LONG_TEXT);
      case "long-object":
        return session.createObjectMessage(LONG_TEXT);
      case "long-map":
        var longMap = session.createMapMessage();
        longMap.setString("text", LONG_TEXT);
        return longMap;
      case "long-stream":
        var longStream = session.createStreamMessage();
        longStream.writeString(LONG_TEXT);
        return longStream;
      case "long-noise":
        var noise = new byte[300_000];
        new Random(number).nextBytes(noise);
        var noisy = session.createBytesMessage();
        noisy.writeBytes(noise);
        return noisy;
      case "empty-map":
        return session.createMapMessage();
      case "empty-stream":
        return session.createStreamMessage();
      case "map":
        var map = session.createMapMessage();
        for (var field : scalars().entrySet()) {
          map.setObject(field.getKey(), field.getValue());
        }
        map.setChar("aChar", 'é');
        map.setBytes("someBytes", new byte[] {0, -1});
        return map;
      case "stream", "stream-with-bytes":
        var stream = session.createStreamMessage();
        for (var item : scalars().values()) {
          stream.writeObject(item);
        }
        stream.writeObject(kind.equals("stream") ? (Object) 'é' : new byte[] {0, -1});
        return stream;
      default:
        return session.createTextMessage("{\"order\": " + number + ", \"city\": \"Zürich\"}");
    }
  }

  /** Describes all that a repost has to keep. */
  private static String describe(Message message) throws JMSException {
    var parts = new TreeMap<String, String>();
    for (Object property : Collections.list((Enumeration<?>) message.getPropertyNames())) {
      var name = (String) property;
      if (!name.matches("_AMQ_.*|JMS_AMQP_.*|NATIVE_MESSAGE_ID|ehs_resend_.*|jeap_eh_.*")) {
        parts.put(name, typed(message.getObjectProperty(name)));
      }
    }
    Object body = null;
    if (message instanceof TextMessage || message instanceof ObjectMessage) {
      body = message instanceof TextMessage text ? text.getText() : ((ObjectMessage) message).getObject();
    } else if (message instanceof BytesMessage bytes) {
      var content = new byte[(int) bytes.getBodyLength()];
      bytes.readBytes(content);
      body = content;
    } else if (message instanceof MapMessage map) {
      for (Object name : Collections.list((Enumeration<?>) map.getMapNames())) {
        parts.put("field " + name, typed(map.getObject((String) name)));
      }
    } else if (message instanceof StreamMessage stream) {
      body = items(stream);
    }
    return List.of(message.getClass().getSimpleName(), typed(body), parts, "" + message.getJMSCorrelationID(),
        "" + message.getJMSReplyTo(), "" + message.getJMSType(), message.getJMSPriority(), message.getJMSDeliveryMode(),
        "" + message.getJMSMessageID(), message.getJMSTimestamp()).toString();
  }

  private static List<String> items(StreamMessage stream) throws JMSException {
    var items = new ArrayList<String>();
    try {
      while (true) {
        items.add(typed(stream.readObject()));
      }
    } catch (MessageEOFException end) {
      return items;
    }
  }

  private static String typed(Object value) {
    if (value instanceof byte[] bytes) {
      return bytes.length + " bytes with hash " + Arrays.hashCode(bytes);
    }
    return value == null ? "null" : value.getClass().getSimpleName() + " " + value;
  }
}
