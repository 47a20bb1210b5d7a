package inflow

import (
	"regexp"
	"strings"

	"github.com/ehs/ehs/internal/kafka"
	"github.com/ehs/ehs/internal/text"
)

// Starting is the cause until intake has been seen to read.
const Starting = "starting"

var starting = Obstacle{Cause: Starting, Advice: "Intake is connecting to Kafka and joining its consumer group."}

var advice = map[kafka.Fault]Obstacle{
	kafka.Unreachable: {Cause: "unreachable", Advice: "The brokers do not answer. " +
		"Check that they run, and that EHS_KAFKA_BROKERS and the addresses which they advertise can be reached from here."},
	kafka.UntrustedBroker: {Cause: "tls", Advice: "The broker's TLS certificate is not trusted. " +
		"Set EHS_KAFKA_CA_FILE to its issuer's certificate, and use a name in EHS_KAFKA_BROKERS that it is made out to."},
	kafka.UntrustedClient: {Cause: "tls", Advice: "The broker refuses the TLS connection. " +
		"Set EHS_KAFKA_CERT_FILE and EHS_KAFKA_KEY_FILE to a client certificate that it trusts."},
	kafka.HangsUpOnTLS: {Cause: "handshake", Advice: "The broker ends the connection, which uses TLS. " +
		"If its port has no TLS, unset EHS_KAFKA_TLS and the certificate files, or correct the port in EHS_KAFKA_BROKERS. " +
		"Otherwise check EHS_KAFKA_SASL_MECHANISM, EHS_KAFKA_PASSWORD and EHS_KAFKA_CERT_FILE."},
	kafka.HangsUpOnPlaintext: {Cause: "handshake", Advice: "The broker ends the connection, which uses no TLS. " +
		"If its port expects TLS, set EHS_KAFKA_TLS=true. Otherwise check EHS_KAFKA_SASL_MECHANISM, EHS_KAFKA_PASSWORD and the port."},
	kafka.BadCredentials: {Cause: "authentication", Advice: "Kafka turns the sign-in down. " +
		"Check EHS_KAFKA_USERNAME, EHS_KAFKA_PASSWORD and EHS_KAFKA_SASL_MECHANISM."},
	kafka.GroupDenied: {Cause: "group-denied", Advice: "The Kafka user may not use the consumer group. " +
		"Grant it READ on the group, whose name is EHS_SERVICE_NAME."},
	kafka.TopicDenied:  {Cause: "topic-denied", Advice: "The Kafka user may not read an error topic. Grant it READ on the topic."},
	kafka.TopicMissing: {Cause: "topic-missing", Advice: "An error topic does not exist. Create it, or correct EHS_ERROR_TOPICS."},
	kafka.NoMatch: {Cause: "no-match", Advice: "A pattern matches no topic that the Kafka user may describe. " +
		"Correct it in EHS_ERROR_TOPICS or take it out, or grant READ on its topics."},
	kafka.OtherFault: {Cause: "poll-error", Advice: "Fetching from Kafka fails. The log has each attempt."},
}

var notInVariables = regexp.MustCompile(`[^A-Z0-9]`)

// Explain makes an obstacle of an error from Kafka. The topic may be empty.
func Explain(clusters kafka.Clusters, cluster, topic string, err error) Obstacle {
	o := advice[clusters[cluster].Diagnose(err)]
	if clusters[cluster] != clusters[""] {
		prefix := "EHS_CLUSTER_" + notInVariables.ReplaceAllString(strings.ToUpper(cluster), "_") + "_"
		o.Advice = strings.NewReplacer("EHS_KAFKA_", prefix+"KAFKA_", "EHS_ERROR_", prefix+"ERROR_").Replace(o.Advice)
	}
	o.Cluster, o.Topic, o.Detail = cluster, topic, detail(err)
	return o
}

// DeadLetterTopic is the thing to wait for that has advice of its own.
const DeadLetterTopic = "the dead letter topic"

// Waiting makes an obstacle of a fault in something that intake needs, such as "the database".
func Waiting(cluster, what string, err error) Obstacle {
	o := Obstacle{Cluster: cluster, Cause: "waiting", Advice: "Intake waits for " + what + ".", Detail: detail(err)}
	if what == DeadLetterTopic {
		o.Cause = "dead-letter-topic"
		o.Advice += " Check that the topic in EHS_DEAD_LETTER_TOPIC exists, and that the Kafka user has WRITE on it."
	}
	return o
}

func detail(err error) string { return text.Cut(text.Clean(err.Error()), 500) }
