import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashMap;

/**
 * Reports the messages that a handler fails on to the error queue. The session must be transacted,
 * so that a message leaves its queue only together with its report.
 *
 * @param origin the queue's name, or address::queue for a subscription
 */
public record ReportingListener(Session session, MessageProducer errorQueue, String service, String origin, MessageListener handler)
    implements MessageListener {
  @Override
  public void onMessage(Message message) {
    try {
      try {
        handler.onMessage(message);
      } catch (RuntimeException failure) {
        report(message, failure);
      }
      session.commit();
    } catch (JMSException e) {
      throw new JMSRuntimeException(e.getMessage(), e.getErrorCode(), e);
    }
  }

  private void report(Message message, RuntimeException failure) throws JMSException {
    var properties = new HashMap<String, Object>();
    for (Object name : Collections.list((Enumeration<?>) message.getPropertyNames())) {
      properties.put((String) name, message.getObjectProperty((String) name));
    }
    // With the original's duplicate id, the broker could drop the report.
    properties.keySet().removeIf(name -> name.matches("_AMQ_.*|JMS_.*|JMSXDeliveryCount"));
    var trace = new StringWriter();
    failure.printStackTrace(new PrintWriter(trace));
    properties.put("ehs_topic", origin);
    properties.put("ehs_service", service);
    properties.put("ehs_message_id", message.getJMSMessageID());
    properties.put("ehs_timestamp", message.getJMSTimestamp());
    properties.put("ehs_temporality", failure instanceof UncheckedIOException ? "TEMPORARY" : "PERMANENT");
    properties.put("ehs_code", failure.getClass().getName());
    properties.put("ehs_message", failure.getMessage());
    properties.put("ehs_stack_trace", trace.toString());
    message.clearProperties(); // makes them writable
    for (var property : properties.entrySet()) {
      message.setObjectProperty(property.getKey(), property.getValue());
    }
    errorQueue.send(message, DeliveryMode.PERSISTENT, message.getJMSPriority(), 0);
  }
}
