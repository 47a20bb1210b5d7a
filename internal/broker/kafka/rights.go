package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/IBM/sarama"
)

// Right is an operation of Kafka's ACLs.
type Right sarama.AclOperation

// The rights that the service asks about.
const (
	Read            = Right(sarama.AclOperationRead)
	Write           = Right(sarama.AclOperationWrite)
	DescribeConfigs = Right(sarama.AclOperationDescribeConfigs)
)

// String spells the right as the manual does.
func (r Right) String() string {
	return map[Right]string{Read: "READ", Write: "WRITE", DescribeConfigs: "DESCRIBE_CONFIGS"}[r]
}

// Rights are what a broker says that the user may do with a topic or a group, with a bit for each Right.
type Rights int32

// Known is false for brokers before Kafka 2.3, and for others that do not tell.
func (r Rights) Known() bool { return r > 0 }

// Lack reports whether the right is known to be missing.
func (r Rights) Lack(right Right) bool { return r.Known() && r&(1<<right) == 0 }

// TopicRights needs no right to see ACLs. It fails as CheckTopic does.
func (c *Cluster) TopicRights(ctx context.Context, topic string) (Rights, error) {
	return call(ctx, c, topic, func(s *session) (Rights, error) {
		if _, err := s.info(); err != nil {
			return 0, err
		}
		node := s.LeastLoadedBroker()
		if node == nil {
			return 0, sarama.ErrOutOfBrokers
		}
		request := sarama.NewMetadataRequest(s.Config().Version, []string{topic})
		request.IncludeTopicAuthorizedOperations = true
		response, err := node.GetMetadata(request)
		if err != nil {
			_ = node.Close()
			return 0, err
		}
		if len(response.Topics) != 1 {
			return 0, sarama.ErrIncompleteResponse
		}
		return Rights(response.Topics[0].TopicAuthorizedOperations), nil
	})
}

// GroupRights does not join the group, which need not exist. Its error is an ErrForbidden if the group may not be described.
func (c *Cluster) GroupRights(ctx context.Context, group string) (Rights, error) {
	return call(ctx, c, anyTopic, func(s *session) (Rights, error) {
		coordinator, err := s.Coordinator(group)
		if err != nil {
			return 0, err
		}
		request := &sarama.DescribeGroupsRequest{Groups: []string{group}, IncludeAuthorizedOperations: true}
		if s.Config().Version.IsAtLeast(sarama.V2_3_0_0) {
			request.Version = 3
		}
		response, err := coordinator.DescribeGroups(request)
		switch {
		case err != nil:
			_ = coordinator.Close()
			return 0, err
		case len(response.Groups) != 1:
			return 0, sarama.ErrIncompleteResponse
		case !isAny(response.Groups[0].Err, sarama.ErrNoError, sarama.ErrGroupIDNotFound):
			return 0, response.Groups[0].Err
		}
		return Rights(response.Groups[0].AuthorizedOperations), nil
	})
}

// CheckWrite implements broker.Inspector.
func (c *Cluster) CheckWrite(ctx context.Context, topic string) error {
	rights, err := c.TopicRights(ctx, topic)
	if rights.Lack(Write) {
		return classify(nameWriteRight(topic, sarama.ErrTopicAuthorizationFailed))
	}
	return err
}

// CheckProducer implements broker.Inspector. It asks for a producer id, since no list of rights shows whether one is given.
func (c *Cluster) CheckProducer(ctx context.Context) error {
	_, err := call(ctx, c, anyTopic, func(s *session) (none struct{}, _ error) {
		err := s.askForProducerID()
		if err != nil && !refused(err) {
			if err = s.RefreshMetadata(probeName); err == nil || refused(err) { // tries every broker
				err = s.askForProducerID()
			}
		}
		return none, explainWrite(err)
	})
	return err
}

func (s *session) askForProducerID() error {
	node := s.LeastLoadedBroker()
	if node == nil {
		return sarama.ErrOutOfBrokers
	}
	request := &sarama.InitProducerIDRequest{}
	if s.Config().Version.IsAtLeast(sarama.V2_0_0_0) {
		request.Version = 1
	}
	response, err := node.InitProducerID(request)
	if err != nil {
		_ = node.Close()
	} else if refused(response.Err) { // other codes pass, as that of a broker which has no ids yet
		err = response.Err
	}
	return err
}

// nameWriteRight adds the fix to a refusal to write, which Kafka words like that of any other right.
func nameWriteRight(topic string, err error) error {
	// A user who may write to no topic at all is refused a producer, in the cluster's name.
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) || errors.Is(err, sarama.ErrClusterAuthorizationFailed) {
		return fmt.Errorf("the Kafka user needs WRITE on topic %s: %w", topic, err)
	}
	return err
}
