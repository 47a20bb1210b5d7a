package app

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/ehs/ehs/errorstate"
	"github.com/ehs/ehs/failure"
	"github.com/ehs/ehs/internal/broker"
	"github.com/ehs/ehs/internal/broker/kafka"
	"github.com/ehs/ehs/internal/text"
)

// uses are the business topics and consumer groups that the settings and the latest reports name.
type uses struct {
	mu  sync.Mutex
	all []use
}

type use struct {
	cluster, name string
	role          role
}

type role int

const (
	// origin is a topic that messages failed on, and destination one that they are resent to.
	origin role = iota
	destination
	consumerGroup
)

// add leaves out an empty name, and one that a star has still to be filled into.
func (u *uses) add(cluster string, r role, name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if name != "" && !strings.Contains(name, "*") {
		u.all = append(u.all, use{cluster, text.Name(name), r})
	}
}

func (u *uses) names(cluster string, roles ...role) (names []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, one := range u.all {
		if one.cluster == cluster && slices.Contains(roles, one.role) {
			names = append(names, one.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// addConfiguredUses looks for a topic on the main cluster, unless another lists it.
func (c *Config) addConfiguredUses(u *uses) {
	addTopic := func(r role, topic string) { u.add(cmp.Or(c.ClusterOf(topic, c.ClusterName), c.ClusterName), r, topic) }
	for _, source := range c.Sources {
		addTopic(origin, source.Topic)
		u.add(c.ClusterName, consumerGroup, source.ConsumerGroup)
	}
	for _, rule := range c.Services {
		service := c.newRouter().Service(rule.Name)
		addTopic(destination, service.RetryTopic)
		u.add(c.ClusterName, consumerGroup, service.ConsumerGroup)
	}
}

func (e *clusterExam) addReportedUses(event failure.MessageProcessingFailedEvent) {
	cluster := cmp.Or(event.Original.Cluster, e.config.ClusterOf(event.Original.Topic, e.cluster.ClusterName), e.cluster.ClusterName)
	router, reported := e.config.newRouter(), errorstate.Error{Event: event.Original, Failure: event.Failure}
	topic, _ := router.Topic(reported) // a panic is logged
	e.uses.add(cluster, origin, event.Original.Topic)
	e.uses.add(cluster, destination, topic)
	e.uses.add(cluster, consumerGroup, router.Group(reported))
}

// checkedTopics keeps the examination within its minute, since each topic takes a connection.
const checkedTopics = 100

// examineResends checks the rights on the business topics and the services' groups that are known so far.
func (e *clusterExam) examineResends(ctx context.Context) findings {
	var patterns []string
	for _, pattern := range e.config.AllowedTopics {
		if cmp.Or(e.config.ClusterOf(pattern, e.config.ClusterName), e.config.ClusterName) == e.cluster.ClusterName {
			patterns = append(patterns, pattern)
		}
	}
	allowed, found := e.expand(ctx, "EHS_ALLOWED_TOPICS", patterns, warned)
	allowed = slices.DeleteFunc(allowed, func(topic string) bool { return e.config.TopicPolicy().Check(topic) != nil })
	if len(allowed) > checkedTopics {
		found.add(warned, "business topics", "EHS_ALLOWED_TOPICS covers %d. Only the first %d are checked, and those that reports name.",
			len(allowed), checkedTopics)
		allowed = allowed[:checkedTopics]
	}
	topics := distinct(append(e.uses.names(e.cluster.ClusterName, origin, destination), allowed...))
	if len(topics) == 0 && !e.config.ObserveOnly {
		found.add(warned, "business topics", "None is known yet. List them in EHS_ALLOWED_TOPICS to have their rights checked.")
	}
	found = append(found, e.askEach(ctx, topics, e.examineBusinessTopic)...)
	if e.config.ObserveOnly {
		return found
	}
	return append(found, e.askEach(ctx, e.uses.names(e.cluster.ClusterName, consumerGroup), examineServiceGroup)...)
}

// examineProducer checks the one right that no topic shows.
func (e *clusterExam) examineProducer(ctx context.Context) findings {
	if e.config.ObserveOnly {
		return nil
	}
	return e.askEach(ctx, []string{"producer"}, func(ctx context.Context, client *kafka.Cluster, subject string) (f findings) {
		if err := client.CheckProducer(ctx); broker.Refused(err) {
			f.add(failed, subject, "Nothing can be written: %s.", brief(err))
		} else {
			f.conclude(subject, err, "The Kafka user may write idempotently.", "Its right to write could not be checked. Try again.")
		}
		return f
	})
}

func (e *clusterExam) examineBusinessTopic(ctx context.Context, client *kafka.Cluster, topic string) (f findings) {
	subject := "business topic " + topic
	if err := e.config.TopicPolicy().Check(topic); err != nil {
		f.add(warned, subject, "Nothing is resent to it: %v. See EHS_ALLOWED_TOPICS.", err)
		return f
	}
	rights, err := client.TopicRights(ctx, topic)
	if errors.Is(err, broker.ErrNoTopic) {
		return findings{{warned, subject, "It does not exist, so nothing can be resent to it. Create it, or correct its name."}}
	}
	needs := []need{{kafka.Read, "read true originals", warned}}
	if !e.config.ObserveOnly {
		write := need{kafka.Write, "resend to it", warned}
		if slices.Contains(e.uses.names(e.cluster.ClusterName, destination), topic) || slices.Contains(e.config.AllowedTopics, topic) {
			write.lacking = failed
		}
		needs = append(needs, write, need{kafka.DescribeConfigs, "know its size limit and whether it is compacted", warned})
	}
	f.checkRights(subject, rights, err, needs...)
	return f
}

func examineServiceGroup(ctx context.Context, client *kafka.Cluster, group string) (f findings) {
	subject := "service's group " + group
	switch _, err := client.GroupRights(ctx, group); {
	case broker.Forbidden(err):
		f.add(warned, subject, "Grant the Kafka user DESCRIBE on it, to see the outcomes of resends.")
	case err != nil:
		f.add(warned, subject, "It cannot be described, so outcomes may be unknown. (%s)", brief(err))
	default:
		f.add(passed, subject, "The Kafka user has DESCRIBE.")
	}
	return f
}
