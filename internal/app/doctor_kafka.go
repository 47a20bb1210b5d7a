package app

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/ehs/ehs/consumer/kafkaconfig"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
)

// clusterExam is the examination of one cluster.
type clusterExam struct {
	config  *Config
	cluster *Cluster
	// connection lists only the brokers that answer, so that one that hangs delays no later check.
	connection kafkaconfig.Config
	// uses is shared by all clusters.
	uses  *uses
	found findings
}

// examineKafka goes in rounds, since a report on one cluster can name a topic on another.
func (c *Config) examineKafka(ctx context.Context) (all findings) {
	var exams []*clusterExam
	used := &uses{}
	for _, cluster := range c.Clusters() {
		exams = append(exams, &clusterExam{config: c, cluster: cluster, connection: cluster.Kafka, uses: used})
	}
	c.addConfiguredUses(used)
	for _, round := range []func(*clusterExam, context.Context) findings{
		(*clusterExam).examineBrokers, (*clusterExam).examineProducer, (*clusterExam).examineIntake, (*clusterExam).examineResends,
	} {
		var clusters sync.WaitGroup
		for _, e := range exams {
			if len(e.connection.Brokers) > 0 {
				clusters.Go(func() { e.found = append(e.found, round(e, ctx)...) })
			}
		}
		clusters.Wait()
	}
	for _, e := range exams {
		all = append(all, c.onCluster(e.cluster, e.found)...)
	}
	return all
}

// onCluster makes findings name a further cluster, and its variables.
func (c *Config) onCluster(cluster *Cluster, all findings) findings {
	if cluster == &c.Cluster {
		return all
	}
	for i := range all {
		all[i].subject += " on " + cluster.ClusterName
		for _, name := range []string{"KAFKA_", "ERROR_TOPICS", "SCHEMA_REGISTRY_", "GLUE_"} {
			all[i].text = strings.ReplaceAll(all[i].text, "EHS_"+name, "EHS_"+cluster.prefix()+name)
		}
	}
	return all
}

// kafkaCheck examines the broker, topic or group with this name.
type kafkaCheck func(ctx context.Context, client *kafka.Cluster, name string) findings

// askEach is examineEach with a client for each name, which is closed at once, since there may be hundreds.
func (e *clusterExam) askEach(ctx context.Context, names []string, examine kafkaCheck) findings {
	return examineEach(ctx, names, func(ctx context.Context, name string) findings {
		client := kafka.NewCluster(e.connection)
		defer client.Close()
		return examine(ctx, client, name)
	})
}

// examineBrokers tries those in the settings, and then those that they advertise.
func (e *clusterExam) examineBrokers(ctx context.Context) findings {
	var mu sync.Mutex
	var advertised, answering []string
	named := distinct(e.connection.Brokers)
	examine := func(ctx context.Context, client *kafka.Cluster, addr string) (f findings) {
		others, err := client.CheckBroker(ctx, addr)
		if errors.Is(err, context.DeadlineExceeded) {
			err = broker.ErrSilent
		}
		if err != nil {
			diagnosis := client.Diagnose(err)
			if diagnosis.Cause == "unreachable" && !slices.Contains(named, addr) {
				diagnosis.Advice = "The cluster advertises this address, and it does not answer. " +
					"Make it reachable from here, or correct the broker's advertised.listeners."
			}
			f.add(failed, "broker "+addr, "%s (%s)", diagnosis.Advice, brief(err))
			return f
		}
		mu.Lock()
		defer mu.Unlock()
		advertised, answering = append(advertised, others...), append(answering, addr)
		f.add(passed, "broker "+addr, "It answers, %s.", e.security())
		return f
	}
	found := e.askEach(ctx, named, examine)
	slices.Sort(advertised)
	further := slices.DeleteFunc(distinct(advertised), func(addr string) bool { return slices.Contains(named, addr) })
	found = append(found, e.askEach(ctx, further, examine)...)
	e.connection.Brokers = slices.DeleteFunc(answering, func(addr string) bool { return !slices.Contains(advertised, addr) })
	if len(e.connection.Brokers) == 0 {
		found.add(warned, "topics and rights", "They are checked once a broker can be used.")
	}
	return found
}

func (e *clusterExam) security() string {
	config, err := e.connection.Sarama()
	if err != nil {
		return "but its settings have since become invalid"
	}
	tls, sasl := "without TLS", "without SASL"
	if config.Net.TLS.Enable {
		tls = "with TLS"
	}
	if config.Net.SASL.Enable {
		sasl = "with SASL " + string(config.Net.SASL.Mechanism)
	}
	return tls + " and " + sasl
}

// need is a right to a topic or a group, with what it is for and how bad it is to lack it.
type need struct {
	right   kafka.Right
	purpose string
	lacking verdict
}

// checkRights adds a line for each right that is missing, or one for all. The error is that of asking for the rights.
func (f *findings) checkRights(subject string, rights kafka.Rights, err error, needs ...need) {
	if err != nil && !broker.Forbidden(err) {
		f.add(failed, subject, "Its rights could not be checked. Try again. (%s)", brief(err))
		return
	}
	var held []string
	for _, n := range needs {
		if err != nil || rights.Lack(n.right) {
			f.add(n.lacking, subject, "Grant the Kafka user %s on it, to %s.", n.right, n.purpose)
		} else {
			held = append(held, n.right.String())
		}
	}
	switch {
	case len(held) == 0:
	case rights.Known():
		f.add(passed, subject, "The Kafka user has %s.", strings.Join(held, ", "))
	default:
		f.add(warned, subject, "The broker does not tell its rights. Make sure that the Kafka user has %s.", strings.Join(held, ", "))
	}
}

// expand returns the topics that names and patterns stand for. A pattern without any gets the verdict.
func (e *clusterExam) expand(ctx context.Context, setting string, patterns []string, empty verdict) (topics []string, _ findings) {
	var mu sync.Mutex
	found := e.askEach(ctx, patterns, func(ctx context.Context, client *kafka.Cluster, pattern string) (f findings) {
		matches, err := client.Topics(ctx, broker.Selection{Patterns: []string{pattern}, Except: e.config.DeadLetterTopic})
		switch subject := "pattern " + pattern; {
		case err != nil:
			f.add(failed, subject, "The topics could not be listed. Try again. (%s)", brief(err))
		case len(matches) == 0:
			f.add(empty, subject, "It matches no topic that the Kafka user may see. Correct %s, or grant rights.", setting)
		case strings.Contains(pattern, "*"):
			f.add(passed, subject, "Topics that match: %d.", len(matches))
		}
		mu.Lock()
		defer mu.Unlock()
		topics = append(topics, matches...)
		return f
	})
	slices.Sort(topics)
	return slices.Compact(topics), found
}
