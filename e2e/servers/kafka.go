package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/IBM/sarama"
)

// The accounts on Kafka's SASL listener. Admin may do anything; Limited only what an ACL allows.
const (
	Admin    = "admin"
	Limited  = "limited"
	Password = "kafka-s3cr3t"
)

// Kafka is one Apache Kafka node.
type Kafka struct {
	// Addr is open to all. SASLAddr takes PLAIN, SCRAM and unsigned OAUTHBEARER tokens over TLS. MutualAddr wants ClientFile.
	Addr, SASLAddr, MutualAddr string
	// CAFile holds the node's certificate. ClientFile holds Admin's key and certificate.
	CAFile, ClientFile string

	process *Process
}

const kafkaSettings = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@%[1]s
controller.listener.names=CONTROLLER
listeners=CONTROLLER://%[1]s,PLAINTEXT://%[2]s,SASL_SSL://%[3]s,SSL://%[4]s
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL
log.dirs=%[5]s/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
share.coordinator.state.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
# On the newer protocols a member learns its partitions with a heartbeat, by default after 5 seconds.
group.consumer.heartbeat.interval.ms=200
group.consumer.min.heartbeat.interval.ms=200
group.share.heartbeat.interval.ms=200
group.share.min.heartbeat.interval.ms=200
# On, so that a test would see a topic that the service creates by mistake.
auto.create.topics.enable=true
log.cleaner.dedupe.buffer.size=2097152
ssl.keystore.type=PEM
ssl.keystore.location=%[5]s/node.pem
listener.name.ssl.ssl.client.auth=required
listener.name.ssl.ssl.truststore.type=PEM
listener.name.ssl.ssl.truststore.location=%[5]s/clients.pem
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \
  required user_admin="%[6]s";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule \
  required unsecuredLoginStringClaim_sub="node";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:admin;User:CN=admin
`

// StartKafka starts a node from the jars in libs, with its files in dir. Options for its JVM overrule those of Java.
func StartKafka(libs, dir string, jvmOptions ...string) (*Kafka, error) {
	if _, err := os.Stat(libs); err != nil {
		return nil, fmt.Errorf(`run "make e2e", which fetches Kafka: %w`, err)
	}
	addrs, err := FreeAddrs(4)
	if err != nil {
		return nil, err
	}
	k := &Kafka{
		Addr: addrs[1], SASLAddr: addrs[2], MutualAddr: addrs[3], CAFile: filepath.Join(dir, "ca.pem"),
		ClientFile: filepath.Join(dir, "client.pem"),
	}
	settings := filepath.Join(dir, "server.properties")
	node, errNode := WriteCertificate(filepath.Join(dir, "node.pem"), "node")
	client, errClient := WriteCertificate(k.ClientFile, Admin)
	if err := errors.Join(errNode, errClient, os.WriteFile(k.CAFile, node, 0o600),
		os.WriteFile(filepath.Join(dir, "clients.pem"), client, 0o600),
		os.WriteFile(settings, fmt.Appendf(nil, kafkaSettings, addrs[0], addrs[1], addrs[2], addrs[3], dir, Password), 0o600)); err != nil {
		return nil, err
	}
	format := []string{"kafka.tools.StorageTool", "format", "-t", "AAAAAAAAAAAAAAAAAAAAAQ", "-c", settings}
	for _, account := range [][2]string{{"256", Admin}, {"512", Admin}, {"512", Limited}} {
		format = append(format, "--add-scram", fmt.Sprintf("SCRAM-SHA-%s=[name=%s,password=%s]", account[0], account[1], Password))
	}
	if err := run(Java(libs+"/*", format...)); err != nil {
		return nil, err
	}
	k.process, err = Start(Java(libs+"/*", append(slices.Clone(jvmOptions), "kafka.Kafka", settings)...), filepath.Join(dir, "kafka.log"),
		k.coordinates)
	return k, err
}

func (k *Kafka) coordinates() error {
	client, err := sarama.NewClient([]string{k.Addr}, nil)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	_, err = client.Coordinator("any")
	return err
}

// Stop kills the node.
func (k *Kafka) Stop() { k.process.Stop(syscall.SIGKILL) }

// Freeze suspends the node, which then takes connections and answers nothing.
func (k *Kafka) Freeze() (thaw func()) {
	k.process.Signal(syscall.SIGSTOP)
	return func() { k.process.Signal(syscall.SIGCONT) }
}

// Java returns the command for a JVM that is tuned to start quickly.
func Java(classPath string, args ...string) *exec.Cmd {
	return exec.Command("java", append([]string{
		"-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote", "-cp", classPath,
	}, args...)...)
}
